#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>

namespace ballast {

/// Writes a uint8 [H, W, C] image, with C of 1 or 3. Atomic.
void write_png(const std::filesystem::path& path, const at::Tensor& image);

}  // namespace ballast
