#pragma once

#include <ATen/core/Tensor.h>

#include <functional>

namespace ballast {

/// Gives ∇ log P(label | image) for each sample, in float32 and at its true size, however small.
/// It takes float32 [N, C, H, W] images, float32 [N] timesteps and int64 [N] labels.
using Guide = std::function<at::Tensor(const at::Tensor& images, const at::Tensor& timesteps,
                                       const at::Tensor& labels)>;

/// Maps images and timesteps to differentiable float32 [N, classes] logits.
using Logits = std::function<at::Tensor(const at::Tensor& images, const at::Tensor& timesteps)>;

Guide classifier_guide(Logits classifier);

/// Like `pull_back`, but each sample's cotangent travels at a fixed size that is undone in float32
/// afterwards. A confident classifier's gradient would otherwise underflow in half precision, and the filter
/// would blow up what was left.
at::Tensor pull_back_scaled(const at::Tensor& output, const at::Tensor& cotangent, const at::Tensor& input);

}  // namespace ballast
