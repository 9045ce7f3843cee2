#pragma once

#include "metrics/score.h"

namespace ballast {

/// The mean and the covariance (divisor N - 1) of `features` [N, d], in float64 on their device.
/// Fewer than two rows are an InputError.
Statistics statistics_of(const at::Tensor& features);

}  // namespace ballast
