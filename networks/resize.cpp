#include "networks/resize.h"

#include <torch/nn/functional/upsampling.h>

namespace ballast {

at::Tensor resized(const at::Tensor& images, int64_t height, int64_t width, Kernel kernel) {
  auto options = torch::nn::functional::InterpolateFuncOptions().mode(torch::kBilinear);
  if (kernel == Kernel::kBicubic) options.mode(torch::kBicubic);
  return torch::nn::functional::interpolate(
      images, options.size(std::vector{height, width}).align_corners(false).antialias(true));
}

}  // namespace ballast
