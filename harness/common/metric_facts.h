// How each metric is named, rounded and judged, wherever people read it.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace ballast {

struct MetricFacts {
  std::string_view name, heading;
  int decimals = 3;
  bool lower_is_better = true;
  bool main = false;  ///< Shown where a table does not name its own metrics.
};

/// A row's `device_seconds` over its `samples`, which tables treat as a metric.
inline constexpr std::string_view kCostMetric = "seconds_per_sample";

/// In the order of a table's columns.
inline constexpr auto kMetricFacts = std::to_array<MetricFacts>({
    {"fid", "FID", 2, true, true},
    {"sfid", "sFID", 2, true, true},
    {"precision", "precision", 3, false, true},
    {"recall", "recall", 3, false, true},
    {"accuracy", "accuracy", 3, false, true},
    {"content_loss", "content loss", 3, true, true},
    {"style_loss", "style loss", 3, true, true},
    {"rmse", "RMSE", 4, true, true},
    {"inception_score", "Inception Score", 2, false},
    {"kid", "KID", 5, true},
    {"density", "density", 3, false},
    {"coverage", "coverage", 3, false},
    {"fid_infinity", "FID at infinity", 2, true},
    {kCostMetric, "seconds per sample", 3, true},
});

/// A metric that is not listed is headed by its name, which must then outlive the result.
inline MetricFacts facts_of(std::string_view metric) {
  const auto* found = std::ranges::find(kMetricFacts, metric, &MetricFacts::name);
  return found == kMetricFacts.end() ? MetricFacts{metric, metric} : *found;
}

}  // namespace ballast
