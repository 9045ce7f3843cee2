#pragma once

#include <ATen/core/Tensor.h>

#include "networks/weights.h"

namespace ballast {

/// A linear layer on the last dimension. Its stored `shape` may end in ones, as a 1x1 convolution's does.
class Linear {
 public:
  Linear(const Weights& weights, at::IntArrayRef shape, at::ScalarType dtype = at::kFloat);
  at::Tensor operator()(const at::Tensor& x) const;
  [[nodiscard]] int64_t outputs() const { return bias_.size(0); }

 private:
  at::Tensor weight_, bias_;
  bool by_product_ = false;
};

}  // namespace ballast
