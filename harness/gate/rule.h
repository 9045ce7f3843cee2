// Which changes matter.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace ballast {

/// As they are typed.
struct RuleOptions {
  std::vector<std::string> metrics;     ///< Empty: the main ones, and any whose tolerance is named.
  std::vector<std::string> tolerances;  ///< Each is AMOUNT or PERCENT%, alone or after METRIC=.
  double alpha = 0.05;
  bool both_ways = false;  ///< A change for the better counts too.
};

class Rule {
 public:
  /// Throws an `InputError` for an unknown metric or a malformed tolerance.
  explicit Rule(const RuleOptions& options);

  [[nodiscard]] bool gates(const std::string& metric) const { return gated_.contains(metric); }
  /// The metrics that the user asked for by name.
  [[nodiscard]] const std::set<std::string>& named() const { return named_; }
  /// The largest change from `baseline` that does not matter.
  [[nodiscard]] double tolerance(const std::string& metric, double baseline) const;
  /// For each of `comparisons` intervals, so that all hold at once with probability 1 - alpha (Bonferroni).
  [[nodiscard]] double corrected_confidence(size_t comparisons) const;
  [[nodiscard]] double alpha() const { return alpha_; }
  [[nodiscard]] bool both_ways() const { return both_ways_; }

  /// The larger of the two counts.
  struct Tolerance {
    double amount = 0, share = 0;
  };

 private:
  std::set<std::string> gated_, named_;
  std::map<std::string, Tolerance> tolerances_;
  double alpha_;
  bool both_ways_;
};

/// Whether an interval from this many samples is sound enough, far out in its tails, to raise an alarm.
bool can_alarm(const std::string& metric, int64_t samples);

/// The rows that --only chooses, by their names or their sweep's; all of them without it. Throws an
/// `InputError` for any other name.
std::set<std::string> chosen_names(const std::set<std::string>& rows, const std::vector<std::string>& only);

}  // namespace ballast
