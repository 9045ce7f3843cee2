#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <vector>

namespace ballast {

using Tensors = std::vector<at::Tensor>;

/// Maps the gradients of an op's outputs (undefined for unused ones) to those of its inputs.
using Pullback = std::function<Tensors(const Tensors&)>;

/// Tells autograd that `outputs`, which were computed from detached `inputs`, have this pullback. It is
/// called once at most, and then lets go of what it captured.
Tensors with_pullback(const Tensors& inputs, Tensors outputs, Pullback pullback);

/// The gradient of Σ output · cotangent with respect to `input`.
at::Tensor pull_back(const at::Tensor& output, const at::Tensor& cotangent, const at::Tensor& input);

}  // namespace ballast
