#pragma once

#include <ATen/core/Tensor.h>

namespace ballast {

enum class Kernel { kBilinear, kBicubic };

/// Resizes [N, C, H, W] images with antialiasing, as Pillow does.
at::Tensor resized(const at::Tensor& images, int64_t height, int64_t width, Kernel kernel);

}  // namespace ballast
