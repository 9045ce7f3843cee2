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

  /// Filters the gradient, if there is one, and takes a step with the next draw, all in one pass.
  /// A sample in which anything was not finite becomes NaN and stays so.
  void advance(const at::Tensor& output, const at::Tensor& gradient, EstimateWeights estimate,
               SolverWeights solver, FilterWeights filter);

  [[nodiscard]] const at::Tensor& x() const { return x_; }
  /// After the filter and suppression, before the scale.
  [[nodiscard]] const at::Tensor& shaped_gradient() const { return shaped_; }

 private:
  at::Tensor indices_, x_, shaped_, first_moment_, second_moment_;
  Draw next_draw_;
};

}  // namespace ballast
