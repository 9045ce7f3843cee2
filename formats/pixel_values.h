#pragma once

#include <ATen/core/Tensor.h>

#include <string>

#include "formats/npy_array.h"

namespace ballast {

/// How an array's values map to bytes.
struct PixelValues {
  double black = 0;
  double white = 255;

  /// Looks at every value, unless they are bytes already. A range without one clear meaning is an InputError.
  static PixelValues of(NpyArray& array);

  /// Rounds to the nearest byte.
  [[nodiscard]] at::Tensor to_bytes(const at::Tensor& values) const;
};

}  // namespace ballast
