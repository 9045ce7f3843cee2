#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/ops/linear.h>

#include "networks/weights.h"

namespace ballast {

/// A linear layer on the last dimension. Its stored `shape` may end in ones, as a 1x1 convolution's does.
struct Linear {
  at::Tensor weight, bias;

  Linear(const Weights& weights, at::IntArrayRef shape, at::ScalarType dtype = at::kFloat)
      : weight(weights.take("weight", shape).flatten(1)), bias(weights.take("bias", shape[0])) {
    if (!weights.placement().frozen) return;
    weight = weight.to(dtype);
    bias = bias.to(dtype);
  }

  at::Tensor operator()(const at::Tensor& x) const {
    return at::linear(x, weight.to(x.scalar_type()), bias.to(x.scalar_type()));
  }
};

}  // namespace ballast
