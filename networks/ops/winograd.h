#pragma once

#include <ATen/core/Tensor.h>

#include "networks/ops/simd/kernels.h"

namespace ballast {

/// A 3x3 float32 convolution with zero padding on the CPU. A sample's bits depend on no other sample.
class Winograd {
 public:
  /// `weight` is [outputs, inputs, 3, 3], both multiples of `vector_kernels().lanes`.
  explicit Winograd(const at::Tensor& weight);
  at::Tensor operator()(const at::Tensor& x) const;

 private:
  at::Tensor weights_;
  WinogradJob job_;  ///< All of it that is the same for every map.
};

/// The gradient of that convolution's weight, from its input and the gradient of its output.
at::Tensor winograd_weight_gradient(const at::Tensor& x, const at::Tensor& dy);

}  // namespace ballast
