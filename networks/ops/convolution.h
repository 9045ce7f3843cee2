#pragma once

#include <ATen/core/Tensor.h>

#include <memory>
#include <span>

#include "networks/ops/features.h"
#include "networks/ops/filter.h"
#include "networks/weights.h"

namespace ballast {

/// What is added to a convolution's output: the concatenation of `parts`, projected or resampled.
struct Shortcut {
  std::span<const Features> parts;
  Resample resample = Resample::kNone;
};

/// A 1x1 or zero-padded 3x3 convolution on [N, H, W, C] maps.
class Convolution {
 public:
  /// `shape` is the stored weight's: [outputs, inputs, 3, 3], or ones in place of the kernel.
  /// `kHalve` is a stride of two; `kDouble` enlarges the input first.
  Convolution(const Weights& weights, at::IntArrayRef shape, Resample how = Resample::kNone);

  /// Sends every shortcut through this 1x1 convolution from `inputs` channels.
  void project_shortcut(const Weights& weights, int64_t inputs);

  /// The convolution, its bias and the shortcut.
  Features operator()(const at::Tensor& x, const Shortcut& shortcut = {}) const;

  /// For a caller that folds `bias()` into its next op.
  [[nodiscard]] at::Tensor without_bias(const at::Tensor& x) const;
  [[nodiscard]] const at::Tensor& bias() const { return bias_; }

 private:
  [[nodiscard]] Features finish_plain(const at::Tensor& raw, const Shortcut& shortcut) const;
  /// It overwrites `raw`.
  [[nodiscard]] Features finish_fused(const at::Tensor& raw, const Shortcut& shortcut) const;

  at::Tensor weight_;  ///< Undefined when frozen and fused.
  at::Tensor bias_, projection_;
  Resample resample_;
  Placement placement_;
  std::shared_ptr<const Filter> filter_;  ///< Null unless fused.
};

}  // namespace ballast
