#pragma once

#include <ATen/core/Tensor.h>

#include "networks/weights.h"

namespace ballast {

/// A linear layer on the last dimension. Its stored `shape` may end in ones, as a 1x1 convolution's does.
class Linear {
 public:
  Linear(const Weights& weights, at::IntArrayRef shape, at::ScalarType precision = at::kFloat);
  at::Tensor operator()(const at::Tensor& x) const;
  [[nodiscard]] int64_t outputs() const { return bias_.size(0); }

 private:
  [[nodiscard]] at::Tensor by_product(const at::Tensor& x) const;

  at::Tensor weight_, bias_;
  Placement placement_;
  bool by_product_;
};

}  // namespace ballast
