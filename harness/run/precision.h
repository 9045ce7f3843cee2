#pragma once

#include "harness/experiment/experiment.h"

namespace ballast {

/// The row's own, or else the device's.
inline at::ScalarType precision_on(at::Device device, const RowSettings& row) {
  if (row.precision != at::ScalarType::Undefined) return row.precision;
  return device.is_cuda() ? at::kHalf : at::kFloat;
}

}  // namespace ballast
