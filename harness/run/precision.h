#pragma once

#include "formats/error.h"
#include "harness/experiment/experiment.h"
#include "networks/weights.h"

namespace ballast {

/// The row's own, or else the device's.
inline at::ScalarType precision_on(at::Device device, const RowSettings& row) {
  if (row.precision != at::ScalarType::Undefined) return row.precision;
  return device.is_cuda() ? at::kHalf : at::kFloat;
}

inline void require_precision(at::Device device, at::ScalarType precision) {
  if (!is_supported({device, precision})) throw InputError("precision fp8 needs a GPU from Hopper on");
}

}  // namespace ballast
