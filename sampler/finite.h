#pragma once

#include <functional>
#include <stdexcept>

#include "sampler/method.h"

namespace ballast {

/// A sample is not finite, and precision is not the cause.
class Diverged : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct FiniteImages {
  at::Tensor images;
  int64_t redone = 0;  ///< Samples that came from the float32 method.
};

/// Samples `batch`. A sample that overflowed is made again, alone, by the method that `in_float32` gives;
/// leave that empty if `method` is in float32 already. Throws `Diverged` rather than return a non-finite
/// value.
FiniteImages sample_finite(Method& method, const std::function<Method&()>& in_float32, const Batch& batch,
                           const Observer& observe);

}  // namespace ballast
