#pragma once

#include "metrics/score.h"

namespace ballast {

/// One estimate minus another, with an interval for the mean of that difference over seeds.
struct Difference {
  double value = 0, low = 0, high = 0;
  double standard_error = 0;
};

/// `a` minus `b`, for one metric of two rows whose sample i came from the same noise. Rows that are in fact
/// independent are handled rightly too. Raise `confidence` to allow for many comparisons.
/// Reads `metric`, `value`, `influence` and `resolution`. Unequal sample counts are an InputError.
Difference paired_difference(const Estimate& a, const Estimate& b, double confidence = 0.95);

/// The t such that Student's distribution with `degrees` of freedom has `confidence` within ±t.
double student_quantile(double confidence, int64_t degrees);
/// The same for very many degrees of freedom.
double normal_quantile(double confidence);

/// The values that a metric can take.
enum class MetricRange { kAny, kNonNegative, kFromOne, kProportion };

/// How a metric's variance follows its mean. That of a distance grows with it, from what is left at the
/// floor.
struct VarianceCurve {
  double slope = 0, least = 0;
};

/// Sets `low` and `high` to the furthest means from which the value is no surprise.
void set_interval(Estimate& estimate, MetricRange range, VarianceCurve curve);

}  // namespace ballast
