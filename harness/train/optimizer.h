#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <map>
#include <string>

#include "formats/checkpoint.h"
#include "harness/train/recipe.h"
#include "networks/layout.h"

namespace ballast {

/// A float32 tensor for each name of a layout, all in one buffer, so that one op or collective covers them.
struct Packed {
  Packed() = default;
  /// Zeros.
  Packed(const Layout& layout, at::Device device);

  at::Tensor all;
  StateDict named;
};

/// A network's float32 weights, their gradient, AdamW and the moving average.
class Optimizer {
 public:
  Optimizer(const OptimizerSettings& settings, const Layout& layout, at::Device device);

  /// The weights as autograd's leaves. A backward pass adds to `gradient()`.
  [[nodiscard]] const StateDict& leaves() const { return leaves_; }
  [[nodiscard]] const at::Tensor& gradient() const { return gradient_.all; }
  /// The average, or the weights themselves where none is kept.
  [[nodiscard]] const StateDict& result() const {
    return (average_.all.defined() ? average_ : weights_).named;
  }

  void start_from(const StateDict& weights);
  /// Everything that an update changes, under "model.", "ema.", "first_moment." and "second_moment.". Not a
  /// copy.
  [[nodiscard]] StateDict state() const;

  /// Makes update number `step`, from 0, with the gradient divided by `scale`, and returns that gradient's
  /// norm. If the norm is not finite, nothing changes.
  double update(int64_t step, double scale);

 private:
  OptimizerSettings settings_;
  Packed weights_, gradient_, first_moment_, second_moment_, average_;
  StateDict leaves_;
};

}  // namespace ballast
