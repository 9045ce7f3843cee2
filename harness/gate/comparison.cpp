#include "harness/gate/comparison.h"

#include <ATen/ops/constant_pad_nd.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "formats/error.h"
#include "harness/common/json_changes.h"
#include "harness/common/metric_facts.h"
#include "harness/common/protocol.h"
#include "harness/store/store.h"

namespace ballast {
namespace {

/// Two scorings of the same images differ by rounding, which is far below this share of a standard error.
constexpr double kRoundingShare = 0.1;

std::string brief(const Json& value) {
  if (value.is_null()) return "none";
  const std::string text = value.is_string() ? value.get<std::string>() : to_text(value);
  const bool is_hash = text.size() == 64 && text.find_first_not_of("0123456789abcdef") == std::string::npos;
  return is_hash ? text.substr(0, 12) : text;
}

/// Such as "guide.width 32 -> 64".
void list_differences(const Json& baseline, const Json& run, std::vector<std::string>& lines) {
  const auto shown = [](const Json& value) { return value.is_object() ? "given" : brief(value); };
  for_each_change(baseline, run, [&](const std::string& key, const Json& before, const Json& after) {
    lines.push_back(fmt::format("{} {} -> {}", key, shown(before), shown(after)));
  });
}

void require_same_protocol(const Snapshot& baseline, const Snapshot& run) {
  Json before = protocol_of(baseline.record), after = protocol_of(run.record);
  if (!baseline.record.contains("measures") || !run.record.contains("measures")) {
    before.erase("measures");
    after.erase("measures");
  }
  std::vector<std::string> differences;
  list_differences(before, after, differences);
  if (differences.empty()) return;
  throw InputError(
      "row '{}' cannot be compared, since its figures depend on what differs from the baseline: {}. Run it "
      "as the baseline was run, or accept a new baseline",
      run.name(), fmt::join(differences, ", "));
}

/// Rows that were only scored name no seed. Pairing them by position is sound whether or not they share
/// noise.
bool share_noise(const Json& a, const Json& b) {
  const Json::json_pointer seed("/settings/seed");
  return a.value(seed, Json()) == b.value(seed, Json());
}

/// Independent rows are paired ones in which each sample's counterpart has no influence.
Difference difference_of(Estimate run, Estimate baseline, bool paired, double confidence) {
  run.influence = group_influence(run.influence);
  baseline.influence = group_influence(baseline.influence);
  if (!paired) {
    const int64_t groups = run.influence.numel();
    run.influence = at::constant_pad_nd(run.influence, {0, groups});
    baseline.influence = at::constant_pad_nd(baseline.influence, {groups, 0});
  }
  return paired_difference(run, baseline, confidence);
}

/// Only the first images are fingerprinted, so this speaks for the rest. The influences' common factor is
/// left out: it is estimated from pairs that rounding picks anew.
bool same_but_for_rounding(const Estimate& a, const Estimate& b) {
  const double gap = std::abs(a.value - b.value);
  if (!a.influence.defined() || !b.influence.defined()) return gap <= 1e-6 * std::max(std::abs(a.value), 1.0);
  const auto first = group_influence(a.influence), second = group_influence(b.influence);
  const auto size = first.norm().item<double>(), other_size = second.norm().item<double>();
  return gap <= kRoundingShare * std::hypot(size, a.resolution) &&
         first.mul(other_size).sub(second.mul(size)).norm().item<double>() <=
             kRoundingShare * size * other_size;
}

/// To pass with little doubt, an unchanged row needs an interval of half the tolerance to each side.
int64_t samples_needed(const Change& change, int64_t samples) {
  const double excess = (change.difference.high - change.difference.low) / change.tolerance;
  const double needed = static_cast<double>(samples) * std::max(excess * excess, 2.0);
  if (!(needed < 1e9)) return 0;
  const double step = std::pow(10, std::max(std::floor(std::log10(needed)) - 1, 0.0));
  return std::llround(std::ceil(needed / step) * step);
}

/// An alarm may come from any comparison, so it rests on the corrected interval. A pass needs all of them, so
/// the plain one already bounds the chance of a wrong pass.
Verdict verdict_of(const Change& change, int64_t samples) {
  const double sign = facts_of(change.metric).lower_is_better ? 1 : -1;
  const auto worsening = [&](const Difference& d) { return std::minmax({sign * d.low, sign * d.high}); };
  if (worsening(change.corrected).first > 0 && sign * change.difference.value > change.tolerance)
    return can_alarm(change.metric, samples) ? Verdict::kRegression : Verdict::kUndecided;
  if (worsening(change.corrected).second < 0) return Verdict::kBetter;
  return worsening(change.difference).second <= change.tolerance ? Verdict::kWithinTolerance
                                                                 : Verdict::kUndecided;
}

Verdict verdict_both_ways(const Change& change, int64_t samples) {
  if (change.corrected.low * change.corrected.high > 0 &&
      std::abs(change.difference.value) > change.tolerance)
    return can_alarm(change.metric, samples) ? Verdict::kDifferent : Verdict::kUndecided;
  return std::max(-change.difference.low, change.difference.high) <= change.tolerance
             ? Verdict::kWithinTolerance
             : Verdict::kUndecided;
}

/// What the metrics of one row have in common.
struct Trial {
  const Rule& rule;
  double corrected_confidence;
  int64_t samples;
  bool paired, same_images;
};

Change judge(const Estimate& baseline, const Estimate* run, const Trial& trial) {
  Change change{.metric = baseline.metric,
                .gated = trial.rule.gates(baseline.metric),
                .baseline = baseline.value,
                .tolerance = trial.rule.tolerance(baseline.metric, baseline.value)};
  if (run == nullptr) {
    change.reason = "the run lacks it";
    return change;
  }
  change.run = run->value;
  const double value = change.difference.value = run->value - baseline.value;
  const bool has_interval = baseline.influence.defined() && run->influence.defined();
  if (has_interval) {
    change.difference = difference_of(*run, baseline, trial.paired, 0.95);
    change.corrected = difference_of(*run, baseline, trial.paired, trial.corrected_confidence);
  }
  if (trial.same_images && same_but_for_rounding(baseline, *run)) {
    change.corrected = change.difference = {value, value, value};
    change.verdict = Verdict::kIdentical;
  } else if (!has_interval) {
    change.reason = "statistics alone have no interval";
  } else {
    change.verdict = (trial.rule.both_ways() ? verdict_both_ways : verdict_of)(change, trial.samples);
    if (change.verdict == Verdict::kUndecided) change.samples_needed = samples_needed(change, trial.samples);
  }
  return change;
}

template <class Item, class Name>
const Item* find_named(const std::vector<Item>& items, const std::string& name, Name name_of) {
  const auto found = std::ranges::find(items, name, name_of);
  return found == items.end() ? nullptr : &*found;
}

std::string problem_of(const Snapshot& baseline, const Snapshot* run, const Rule& rule) {
  if (run == nullptr) return "the run has no such row";
  if (const auto why = why_unscored(run->record); !why.empty()) return "the run's row " + why;
  if (const auto why = why_unscored(baseline.record); !why.empty()) return "the baseline's row " + why;
  const auto is_gated = [&](const Estimate& estimate) { return rule.gates(estimate.metric); };
  return std::ranges::any_of(baseline.estimates, is_gated) ? "" : "the baseline's row has no gated metric";
}

RowComparison compare_row(const Snapshot& baseline, const Snapshot* run, const Rule& rule,
                          size_t comparisons) {
  RowComparison row{baseline.name(), run ? run->record : Json(), problem_of(baseline, run, rule)};
  if (run == nullptr || !row.problem.empty()) return row;
  require_same_protocol(baseline, *run);
  const Json &before = baseline.record, &after = run->record;
  if (before.contains("settings") && after.contains("settings"))
    list_differences(comparable_settings(before), comparable_settings(after), row.changed_settings);
  row.paired = share_noise(before, after);
  if (row.paired) row.drift = measure_drift(baseline.images, run->images);
  const bool same_images = row.drift ? row.drift->identical == row.drift->images
                                     : before.contains("source_sha256") &&
                                           before.at("source_sha256") == after.value("source_sha256", Json());
  const int64_t samples = after.at("samples");
  const Trial trial{rule, rule.corrected_confidence(comparisons), samples, row.paired, same_images};
  for (const auto& estimate : baseline.estimates)
    row.changes.push_back(
        judge(estimate, find_named(run->estimates, estimate.metric, &Estimate::metric), trial));
  std::ranges::stable_partition(row.changes, &Change::gated);
  return row;
}

/// A gate on a metric that no row has would pass without a word.
void require_named_metrics(const std::vector<Snapshot>& baseline, const Rule& rule) {
  for (const auto& metric : rule.named()) {
    const auto lacks = [&](const Snapshot& row) {
      return !find_named(row.estimates, metric, &Estimate::metric);
    };
    const auto is_scored = [](const Snapshot& row) { return !row.estimates.empty(); };
    if (std::ranges::any_of(baseline, is_scored) && std::ranges::all_of(baseline, lacks))
      throw InputError("--metrics: no row of the baseline has {}", metric);
  }
}

}  // namespace

Verdict RowComparison::verdict() const {
  if (!flaw.empty()) return Verdict::kDifferent;
  Verdict worst = problem.empty() ? Verdict::kIdentical : Verdict::kUndecided;
  for (const auto& change : changes) {
    if (change.gated) worst = std::max(worst, change.verdict);
  }
  return worst;
}

Verdict Comparison::verdict() const {
  Verdict worst = rows.empty() ? Verdict::kUndecided : Verdict::kIdentical;
  for (const auto& row : rows) worst = std::max(worst, row.verdict());
  return worst;
}

Comparison compare(const std::vector<Snapshot>& baseline, const std::vector<Snapshot>& run,
                   const Rule& rule) {
  require_named_metrics(baseline, rule);
  Comparison comparison{.alpha = rule.alpha(), .both_ways = rule.both_ways()};
  for (const auto& row : baseline) {
    if (!problem_of(row, find_named(run, row.name(), &Snapshot::name), rule).empty()) continue;
    for (const auto& estimate : row.estimates) comparison.comparisons += rule.gates(estimate.metric) ? 1 : 0;
  }
  const auto sampled = [](const Snapshot* row) { return row != nullptr && !row->record.contains("not_run"); };
  for (const auto& row : baseline) {
    if (!sampled(&row)) continue;
    comparison.rows.push_back(
        compare_row(row, find_named(run, row.name(), &Snapshot::name), rule, comparison.comparisons));
  }
  for (const auto& row : run) {
    if (!sampled(&row) || sampled(find_named(baseline, row.name(), &Snapshot::name))) continue;
    if (const auto why = why_unscored(row.record); !why.empty()) {
      comparison.rows.push_back({row.name(), row.record, "the run's row " + why});
    } else {
      comparison.notes.push_back(
          fmt::format("row '{}' is new, and is not gated until it is accepted", row.name()));
    }
  }
  return comparison;
}

}  // namespace ballast
