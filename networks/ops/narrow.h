// Convolutions whose operands are narrower than the feature maps.
#pragma once

#include <ATen/core/Tensor.h>

#include <functional>

namespace ballast {

/// From one [N, H, W, C] map to another of the same type.
using MapFunction = std::function<at::Tensor(const at::Tensor&)>;

/// A zero-padded 3x3 convolution that rounds its float32 `weight` to `weight_type`, and its input to
/// `input_type`: both bfloat16, or both of eight bits. Sums are float32. A CPU without such arithmetic rounds
/// in the same way, and multiplies in float32.
MapFunction narrow_convolution(const at::Tensor& weight, at::ScalarType weight_type,
                               at::ScalarType input_type);

/// cuDNN's part of that. `weight` is [outputs, 3, 3, inputs] in eight bits, and the fp16 result is multiplied
/// by `gain`.
MapFunction cudnn_fp8_convolution(const at::Tensor& weight, float gain, at::ScalarType input_type);

}  // namespace ballast
