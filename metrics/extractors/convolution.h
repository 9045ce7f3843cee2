#pragma once

#include <ATen/core/Tensor.h>

#include <array>
#include <cstdint>

namespace ballast {

/// A convolution with frozen weights, a bias and optionally a ReLU, as one kernel of oneDNN or cuDNN.
class FrozenConvolution {
 public:
  struct Shape {
    int64_t stride = 1;
    std::array<int64_t, 2> padding{};
    bool relu = true;
  };

  /// `usual_input` is the size [N, C, H, W] that the weights are packed for. Any other works too.
  FrozenConvolution(at::Tensor weight, at::Tensor bias, Shape shape, at::IntArrayRef usual_input);

  [[nodiscard]] at::Tensor operator()(const at::Tensor& x) const;

 private:
  at::Tensor weight_, bias_;
  Shape shape_;
};

}  // namespace ballast
