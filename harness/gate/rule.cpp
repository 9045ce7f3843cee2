#include "harness/gate/rule.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "formats/error.h"
#include "harness/common/metric_facts.h"
#include "harness/common/spelling.h"
#include "harness/experiment/only.h"

namespace ballast {
namespace {

/// The amounts are about four standard errors of a difference between two seeds at 10,000 Fashion samples,
/// which lets an unchanged row pass there. The shares take over for extractors with larger figures.
const std::map<std::string, Rule::Tolerance> kDefaults{
    {"fid", {0.3, 0.1}},   {"fid_infinity", {0.3, 0.1}}, {"sfid", {0.5, 0.1}},
    {"precision", {0.03}}, {"recall", {0.03}},           {"accuracy", {0.03}},
    {"coverage", {0.03}},  {"density", {0.05}},          {"kid", {0.005, 0.1}}};
constexpr Rule::Tolerance kOtherwise{0, 0.05};

std::vector<std::string> metric_names() {
  std::vector<std::string> names;
  for (const auto& facts : kMetricFacts) {
    if (facts.name != kCostMetric) names.emplace_back(facts.name);
  }
  return names;
}

const std::string& checked_name(const std::string& name, const std::vector<std::string>& names,
                                const char* flag, const char* kind) {
  const auto found = std::ranges::find(names, name);
  if (found != names.end()) return *found;
  throw InputError("{0}: there is no {1} '{2}'; did you mean '{3}'? The {1}s are {4}", flag, kind, name,
                   nearest(name, names), fmt::join(names, ", "));
}

Rule::Tolerance parse_tolerance(std::string_view text) {
  const bool relative = text.ends_with('%');
  const auto digits = text.substr(0, text.size() - (relative ? 1 : 0));
  double number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  if (error != std::errc() || end != digits.end() || !std::isfinite(number) || number < 0)
    throw InputError("--tolerance: '{}' is not an amount of 0 or more; write it as fid=0.5 or fid=10%", text);
  return relative ? Rule::Tolerance{0, number / 100} : Rule::Tolerance{number, 0};
}

}  // namespace

Rule::Rule(const RuleOptions& options)
    : tolerances_(kDefaults), alpha_(options.alpha), both_ways_(options.both_ways) {
  const auto names = metric_names();
  std::map<std::string, Tolerance> own;
  for (const auto& typed : options.tolerances) {
    if (const size_t equals = typed.find('='); equals != std::string::npos) {
      own[checked_name(typed.substr(0, equals), names, "--tolerance", "metric")] =
          parse_tolerance(std::string_view(typed).substr(equals + 1));
    } else {
      for (const auto& name : names) tolerances_[name] = parse_tolerance(typed);
    }
  }
  for (const auto& [name, tolerance] : own) tolerances_[name] = tolerance;
  for (const auto& typed : options.metrics) named_.insert(checked_name(typed, names, "--metrics", "metric"));
  gated_ = named_;
  if (!gated_.empty()) return;
  for (const auto& name : names) {
    if (facts_of(name).main || own.contains(name)) gated_.insert(name);
  }
}

double Rule::tolerance(const std::string& metric, double baseline) const {
  const auto [amount, share] = tolerances_.contains(metric) ? tolerances_.at(metric) : kOtherwise;
  return std::max(amount, share * std::abs(baseline));
}

double Rule::corrected_confidence(size_t comparisons) const {
  return 1 - alpha_ / static_cast<double>(std::max<size_t>(comparisons, 1));
}

bool can_alarm(const std::string& metric, int64_t samples) {
  // Among few samples, these now and then stray many times further than their estimated error.
  return samples >= 100 ||
         (metric != "fid" && metric != "sfid" && metric != "fid_infinity" && metric != "kid");
}

std::set<std::string> chosen_names(const std::set<std::string>& rows, const std::vector<std::string>& only) {
  if (only.empty()) return rows;
  std::set<std::string> known = rows, chosen;
  for (const auto& row : rows) {
    for (size_t slash = row.find('/'); slash != std::string::npos; slash = row.find('/', slash + 1))
      known.insert(row.substr(0, slash));
  }

  for (const auto& name : names_in_only(only, {known.begin(), known.end()})) {
    std::ranges::copy_if(rows, std::inserter(chosen, chosen.end()),
                         [&](const std::string& row) { return row == name || row.starts_with(name + "/"); });
  }
  return chosen;
}

}  // namespace ballast
