#pragma once

#include <ATen/core/Tensor.h>
#include <c10/core/Event.h>

#include <deque>
#include <functional>

#include "sampler/method.h"
#include "sampler/probe.h"
#include "sampler/process.h"
#include "sampler/trajectory.h"

namespace ballast {

/// The networks' work, in the forms that a technique needs.
struct Probes {
  Probe step;
  Probe guide, denoiser;  ///< Each alone.
};

/// What every technique keeps of one batch, and does with it.
class Walk {
 public:
  Walk(const Process& followed, const Batch& batch, at::Device device);

  const Process& process;
  Trajectory trajectory;
  size_t step = 0;  ///< From 0.

  [[nodiscard]] const at::Tensor& x() const { return trajectory.x(); }
  [[nodiscard]] const Level& level() const { return process.schedule[step]; }

  /// At this step's level. `extra`, if defined, follows the condition's tensors.
  [[nodiscard]] Probed probe(const Probe& probe, const at::Tensor& at, const at::Tensor& extra = {}) const {
    return this->probe(probe, at, extra, levels_[static_cast<int64_t>(step)]);
  }
  [[nodiscard]] Probed probe(const Probe& probe, const at::Tensor& at, const at::Tensor& extra,
                             const at::Tensor& level) const;

  /// The step's own draw, which all rows share, and the next of its extra ones.
  [[nodiscard]] Draw own_draw() const { return {process.seed, draw_}; }
  Draw extra_draw() { return extra_draw_at(draw_, ++extra_draws_); }
  /// The p-th extra draw of the n-th step, both counted from 1.
  [[nodiscard]] Draw extra_draw_at(uint32_t n, uint32_t p) const { return {process.seed, n, 1 + p}; }
  void begin_step(size_t next);

  /// The paper's lines 7 to 10: the gradient through the rule, and a step of the solver with it.
  void advance(const Probed& probed, Draw noise);
  /// The gradient through the rule. `resize` acts before suppression and the scale.
  at::Tensor guidance(const Probed& probed, const std::function<at::Tensor(const at::Tensor&)>& resize = {});
  /// A step of the solver, with any guidance.
  void move(const at::Tensor& output, Draw noise, const at::Tensor& guidance = {});

  /// Ends a pass. On a GPU it keeps the host a few ahead: enough that the GPU never waits, and few enough
  /// that the observer can stop a batch within a second.
  void show(const Observer& observe, const Probed& probed, bool ends_step);

 private:
  Tensors condition_;  ///< The labels, then the tensors.
  at::Tensor levels_;
  uint32_t draw_ = 0, extra_draws_ = 0;
  size_t updates_ = 0;
  Tensors rule_state_;
  std::deque<c10::Event> queued_;
};

/// The L-`p` norm of each sample, ready to multiply it. In float64, since a tiny gradient's squares
/// underflow.
at::Tensor norm_of(const at::Tensor& images, int p);
/// `images` with each sample at the norm `wanted`. One that is zero stays so.
at::Tensor with_norm(const at::Tensor& images, int p, const at::Tensor& wanted);

}  // namespace ballast
