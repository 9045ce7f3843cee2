#include "harness/report/rows.h"

#include "harness/common/metric_facts.h"
#include "harness/report/stored.h"
#include "metrics/interval.h"

namespace ballast::report {
namespace {

/// Influences add as their metrics do, which keeps what rows of one noise have in common.
Estimate mean_estimate(const Rows& rows, size_t trial, const std::string& metric) {
  const auto count = static_cast<double>(rows.size());
  Estimate mean{metric};
  for (const Row* row : rows) {
    const Estimate& own = row->trials[trial].stored->estimates.at(metric);
    mean.value += own.value / count;
    mean.resolution = std::max(mean.resolution, own.resolution);
    mean.influence =
        mean.influence.defined() ? mean.influence.add(own.influence, 1 / count) : own.influence.div(count);
  }
  return mean;
}

}  // namespace

Interval pool(const std::vector<Interval>& seeds, double confidence) {
  const auto count = static_cast<double>(seeds.size());
  double mean = 0, below = 0, above = 0, scatter = 0;
  for (const Interval& seed : seeds) {
    mean += seed.value / count;
    below = std::hypot(below, (seed.value - seed.low) / count);
    above = std::hypot(above, (seed.high - seed.value) / count);
  }
  if (!std::ranges::all_of(seeds, &Interval::bounded)) return {mean};
  const auto [lowest, highest_low] = std::ranges::minmax(seeds, {}, &Interval::low);
  const auto [lowest_high, highest] = std::ranges::minmax(seeds, {}, &Interval::high);
  if (highest_low.low > lowest_high.high) {  // The seeds differ by more than their own intervals allow.
    for (const Interval& seed : seeds) scatter = std::hypot(scatter, seed.value - mean);
    scatter *= student_quantile(confidence, std::ssize(seeds) - 1) / std::sqrt(count * (count - 1));
  }
  return {mean, std::max(mean - std::max(below, scatter), lowest.low),
          std::min(mean + std::max(above, scatter), highest.high)};
}

bool can_pair(const Rows& rows, const std::string& metric) {
  const auto has_influence = [&](const Trial& trial) {
    const auto& estimates = trial.stored->estimates;
    return estimates.contains(metric) && estimates.at(metric).influence.defined();
  };
  return std::ranges::all_of(rows, [&](const Row* row) {
    return std::ranges::equal(row->trials, rows[0]->trials, {}, &Trial::seed, &Trial::seed) &&
           std::ranges::all_of(row->trials, has_influence);
  });
}

Interval difference(const Rows& a, const Rows& b, const std::string& metric, double confidence) {
  Rows both = a;
  both.insert(both.end(), b.begin(), b.end());
  if (can_pair(both, metric)) {
    std::vector<Interval> seeds;
    for (size_t trial = 0; trial < a[0]->trials.size(); ++trial) {
      const auto change =
          paired_difference(mean_estimate(a, trial, metric), mean_estimate(b, trial, metric), confidence);
      seeds.push_back({change.value, change.low, change.high});
    }
    return pool(seeds, confidence);
  }
  TORCH_CHECK(both.size() == 2, "only paired rows can be averaged");
  const Interval &first = a[0]->metrics.at(metric), &second = b[0]->metrics.at(metric);
  const double widening = normal_quantile(confidence) / normal_quantile(1 - kRisk);
  const double value = first.value - second.value;
  return {value, value - widening * std::hypot(first.value - first.low, second.high - second.value),
          value + widening * std::hypot(first.high - first.value, second.value - second.low)};
}

std::vector<std::string> main_metrics(const Rows& rows) {
  std::vector<std::string> metrics;
  for (const MetricFacts& facts : kMetricFacts) {
    const std::string name(facts.name);
    if (std::ranges::any_of(rows, [&](const Row* row) {
          return (facts.main && row->metrics.contains(name)) || row->published.contains(name);
        }))
      metrics.push_back(name);
  }
  return metrics;
}

const Row* best_of(const Rows& rows, const std::string& metric) {
  const double sign = facts_of(metric).lower_is_better ? 1 : -1;
  const Row* best = nullptr;
  for (const Row* row : rows) {
    if (!row->metrics.contains(metric)) continue;
    if (!best || sign * row->metrics.at(metric).value < sign * best->metrics.at(metric).value) best = row;
  }
  return best;
}

std::vector<Search> searches_of(const Rows& comparable) {
  std::vector<Search> searches;
  const auto key = [](const Row* row) { return std::tuple(row->swept, row->series, row->settings); };
  for (const Rows& tried : group_by(comparable, key)) {
    const auto metrics = main_metrics(tried);
    const Row* best = metrics.empty() ? nullptr : best_of(tried, metrics[0]);
    searches.push_back({tried, best ? best : tried[0]});
  }
  return searches;
}

std::vector<Rows> comparable_sets(const Rows& rows) {
  Rows done;
  std::ranges::copy_if(rows, std::back_inserter(done), &Row::done);
  return group_by(done, [](const Row* row) { return row->basis.key; });
}

}  // namespace ballast::report
