#pragma once

#include <functional>
#include <stdexcept>
#include <vector>

#include "sampler/method.h"

namespace ballast {

/// A sample is not finite, and precision is not the cause.
class Diverged : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct FiniteImages {
  at::Tensor images;
  std::vector<int64_t> redone;  ///< The indices of the samples that were made in float32.
};

/// From samples to their images.
using Sampler = std::function<at::Tensor(const Batch&)>;

/// A sample that overflowed is made again, alone, by `in_float32`; leave that empty if `sample` is in float32
/// already. Throws `Diverged` rather than return a value that is not finite.
FiniteImages sample_finite(const Sampler& sample, const Sampler& in_float32, const Batch& batch);

}  // namespace ballast
