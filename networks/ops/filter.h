#pragma once

#include <ATen/core/Tensor.h>

#include <memory>

#include "networks/ops/features.h"
#include "networks/weights.h"

namespace ballast {

/// The input gradient of a 3x3 convolution is a forward convolution with these weights, which is faster.
inline at::Tensor mirrored(const at::Tensor& weight) { return weight.flip({2, 3}).transpose(0, 1); }

/// A frozen convolution without its bias, with weights arranged for the fastest algorithm on its device.
/// Maps are [N, H, W, C], and results are dense.
class Filter {
 public:
  virtual ~Filter() = default;
  [[nodiscard]] virtual at::Tensor apply(const at::Tensor& x) const = 0;
  /// The gradient at an input of that shape.
  [[nodiscard]] virtual at::Tensor adjoint(const at::Tensor& dy, at::IntArrayRef shape) const = 0;
};

/// `weight` is [outputs, inputs, k, k] with k of 1 or 3. A 3x3 may halve its map by a stride of two, or
/// enlarge it first.
std::shared_ptr<const Filter> freeze_filter(const at::Tensor& weight, Resample how,
                                            const Placement& placement);

/// The gradient of that weight, from the filter's input and the gradient of its output. In float32 on a CPU.
at::Tensor weight_gradient(const at::Tensor& weight, Resample how, const at::Tensor& x, const at::Tensor& dy);

}  // namespace ballast
