#pragma once

#include "metrics/score.h"

namespace ballast {

/// The mean of one value for each sample, with its interval: a proportion if `values` is bool, and otherwise
/// of values that are not negative. `strata` is as in `Population`.
Estimate estimate_mean(std::string metric, const at::Tensor& values, int64_t strata);

}  // namespace ballast
