// Judges a run against a baseline. docs/gate.md gives the reasoning.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "harness/gate/rule.h"
#include "harness/gate/snapshot.h"
#include "metrics/interval.h"

namespace ballast {

/// From the best to the worst. The first three pass. Only a rule that looks both ways finds a row different.
enum class Verdict { kIdentical, kBetter, kWithinTolerance, kUndecided, kRegression, kDifferent };

/// One metric of one row. What cannot be had is NaN.
struct Change {
  static constexpr double kUnknown = std::numeric_limits<double>::quiet_NaN();

  std::string metric;
  bool gated = false;
  double baseline = 0, run = kUnknown, tolerance = 0;
  Difference difference{kUnknown, kUnknown, kUnknown};  ///< The run minus the baseline, at 95%.
  Difference corrected = difference;                    ///< The same, allowing for the other comparisons.
  Verdict verdict = Verdict::kUndecided;
  std::string reason;          ///< Why it is undecided, if more samples would not help.
  int64_t samples_needed = 0;  ///< If they would: roughly how many let an unchanged row pass.
};

struct RowComparison {
  std::string name;
  Json record;          ///< The run's. Null if it has no such row.
  std::string problem;  ///< Why the row is undecided as a whole.
  std::string flaw;     ///< Why it is different, whatever its metrics say.
  bool paired = false;
  std::optional<Drift> drift;
  std::vector<std::string> changed_settings;
  std::vector<Change> changes;

  [[nodiscard]] Verdict verdict() const;
};

struct Comparison {
  std::vector<RowComparison> rows;
  std::vector<std::string> notes;
  size_t comparisons = 0;  ///< Of gated metrics, over all rows.
  double alpha = 0;
  bool both_ways = false;

  /// The worst of the rows'. Nothing compared is undecided.
  [[nodiscard]] Verdict verdict() const;
};

/// Matches rows by name. Throws an `InputError` if two of them were not measured alike.
Comparison compare(const std::vector<Snapshot>& baseline, const std::vector<Snapshot>& run, const Rule& rule);

}  // namespace ballast
