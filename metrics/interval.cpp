#include "metrics/interval.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "formats/error.h"

namespace ballast {
namespace {

constexpr double kConfidence = 0.95;
constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr int64_t kManyDegrees = 2000;  // From here on the 95% quantile is within 0.1% of the normal one.

/// P(|t| < √degrees · tan angle), by the finite series that whole degrees of freedom allow.
double student_probability(double angle, int64_t degrees) {
  const bool odd = degrees % 2 == 1;
  const double cosine = std::cos(angle);
  double sum = 0, term = odd ? cosine : 1;
  for (int64_t power = degrees % 2; power < degrees - 1; power += 2) {
    sum += term;
    term *= cosine * cosine * static_cast<double>(power + 1) / static_cast<double>(power + 2);
  }
  return odd ? (angle + std::sin(angle) * sum) * 2 / std::numbers::pi : std::sin(angle) * sum;
}

/// One sample has no spread to estimate; its interval comes from the resolution alone.
double quantile_for(const at::Tensor& influence, double confidence) {
  return student_quantile(confidence, influence.numel() > 1 ? influence.numel() - 1 : kManyDegrees);
}

/// The second part is that of Wilson's interval.
double half_width(double t, double standard_error, double resolution) {
  return t * std::hypot(standard_error, t * resolution / 2);
}

}  // namespace

double normal_quantile(double confidence) { return student_quantile(confidence, kManyDegrees); }

double student_quantile(double confidence, int64_t degrees) {
  TORCH_CHECK(confidence > 0 && confidence < 1 && degrees > 0, "no quantile for confidence ", confidence,
              " with ", degrees, " degrees of freedom");
  degrees = std::min(degrees, kManyDegrees);
  double below = 0, above = std::numbers::pi / 2;
  for (int halving = 0; halving < 48; ++halving) {
    const double angle = (below + above) / 2;
    (student_probability(angle, degrees) < confidence ? below : above) = angle;
  }
  return std::sqrt(static_cast<double>(degrees)) * std::tan(above);
}

void set_interval(Estimate& estimate, MetricRange range, VarianceCurve curve) {
  const double t = quantile_for(estimate.influence, kConfidence);
  const auto standard_error = estimate.influence.norm().item<double>();
  const double lean = t * t * curve.slope / 2;
  double centre = estimate.value + lean;
  double half = std::hypot(half_width(t, standard_error, estimate.resolution), lean);
  if (range == MetricRange::kProportion) {  // Wilson's interval leans towards one half.
    const double pull = t * t * estimate.resolution;
    centre = (centre + pull / 2) / (1 + pull);
    half /= 1 + pull;
  }
  const double narrowest = t * std::sqrt(curve.least);
  const double low = std::min(centre - half, estimate.value - narrowest);
  const double high = std::max(centre + half, estimate.value + narrowest);
  const double least = range == MetricRange::kAny ? -kInfinity : range == MetricRange::kFromOne ? 1 : 0;
  estimate.low = std::max(low, std::min(least, estimate.value));
  estimate.high = std::min(high, range == MetricRange::kProportion ? 1 : kInfinity);
}

Difference paired_difference(const Estimate& a, const Estimate& b, double confidence) {
  if (a.metric != b.metric) throw InputError("{} cannot be compared with {}", a.metric, b.metric);
  if (!a.influence.defined() || !b.influence.defined()) {
    throw InputError("a difference in {} has no interval when a side is statistics alone", a.metric);
  }
  if (a.influence.sizes() != b.influence.sizes()) {
    throw InputError("a paired difference in {} needs equal sample counts, not {} and {}", a.metric,
                     a.influence.numel(), b.influence.numel());
  }
  const double value = a.value - b.value;
  const auto standard_error = a.influence.sub(b.influence).norm().item<double>();
  const double half =
      half_width(quantile_for(a.influence, confidence), standard_error, std::max(a.resolution, b.resolution));
  return {value, value - half, value + half, standard_error};
}

}  // namespace ballast
