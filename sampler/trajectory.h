#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

#include "sampler/gradient_rule.h"
#include "sampler/method.h"
#include "sampler/update_job.h"

namespace ballast {

/// A batch on its way from noise to images. All of it is float32, whatever the networks' precision.
class Trajectory {
 public:
  /// Starts from draw 0. `indices` is on the device to use, and `shape` is {C, H, W}.
  Trajectory(at::Tensor indices, at::IntArrayRef shape, uint64_t seed, const GradientRule& rule);

  /// Filters the gradient, if there is one, and takes a step, all in one pass. A sample in which anything
  /// was not finite becomes NaN and stays so.
  void advance(const at::Tensor& output, const at::Tensor& gradient, EstimateWeights estimate,
               SolverWeights solver, FilterWeights filter, Draw noise);

  /// The filter alone, which updates the moments. The result is `shaped_gradient`.
  const at::Tensor& filter(const at::Tensor& gradient, FilterWeights weights);
  /// The solver alone, with the guidance as it is given, or none.
  void move(const at::Tensor& output, const at::Tensor& guidance, EstimateWeights estimate,
            SolverWeights solver, Draw noise);
  [[nodiscard]] at::Tensor draw(Draw noise) const;

  [[nodiscard]] const at::Tensor& x() const { return x_; }
  /// After the filter and suppression, before the scale.
  [[nodiscard]] const at::Tensor& shaped_gradient() const { return shaped_; }
  [[nodiscard]] const at::Tensor& second_moment() const { return second_moment_; }

 private:
  /// Fills in the batch, `x` and the output.
  void run(UpdateJob job, const at::Tensor& x, const at::Tensor& output) const;

  at::Tensor indices_, x_, shaped_, first_moment_, second_moment_;
};

}  // namespace ballast
