// VGG-19 as AdaIN (Huang and Belongie, 2017) normalises it, and that paper's two losses.
#pragma once

#include <ATen/core/Tensor.h>

#include <span>
#include <vector>

#include "networks/ops/convolution.h"
#include "networks/ops/linear.h"

namespace ballast {

/// What the losses compare, each float32 with a sample to a row.
struct Perception {
  at::Tensor content;  ///< relu4_1 and relu5_1.
  at::Tensor style;    ///< The channels' means and deviations at relu1_1 to relu4_1.
};

/// float32 [N]. Each layer is weighted so that this is the sum of the layers' mean squared errors.
inline at::Tensor perceptual_loss(const at::Tensor& seen, const at::Tensor& wanted) {
  return seen.sub(wanted).square().sum(1);
}

struct VggConfig {
  int64_t width = 64;  ///< Of the first stage.
};

class Vgg {
 public:
  /// Reflection needs a side of two after four poolings.
  static constexpr int64_t kSmallestSide = 17;

  Vgg(const VggConfig& config, const Weights& weights);

  /// Drops the layers after relu5_1.
  static StateDict tensors_of(StateDict file);

  /// `images` is float32 [N, 1 or 3, H, W] in [0, 1]. The result is differentiable.
  Perception operator()(const at::Tensor& images) const;

 private:
  Linear colours_;
  std::vector<std::vector<Convolution>> stages_;
  Placement placement_;
};

}  // namespace ballast
