#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/core/Tensor.h>

namespace ballast {

/// BT.601 luma of bytes whose colours lie along `axis`, rounded, as int32. The sum is in thousandths so that
/// it is exact, and the same on every device.
inline at::Tensor luma(const at::Tensor& colour, int64_t axis) {
  const auto channels = colour.to(at::kInt).split(1, axis);
  return (299 * channels[0] + 587 * channels[1] + 114 * channels[2] + 500).div(1000, "floor");
}

}  // namespace ballast
