// What each part of the paper's method does: rows that differ in that part alone, compared in pairs.
#pragma once

#include "harness/report/document.h"
#include "harness/report/rows.h"

namespace ballast::report {

/// The settings that a part brings. It is there when the first one is.
struct Part {
  std::string name;
  std::vector<std::string> keys;
};

inline const std::vector<Part> kParts{{"first moment", {"first", "eta_m"}},
                                      {"second moment", {"second", "eta_v", "lambda"}},
                                      {"suppression", {"suppression", "suppression_schedule"}}};

/// One pair of rows, or the mean of several.
struct Effect {
  std::string part;  ///< Such as "first moment".
  Rows without, with;
  std::string doubt;   ///< Why there is no verdict, if there is none.
  size_t choices = 1;  ///< The pairs that this one was picked from, by searches on these same samples.
  bool paired = true;
  std::map<std::string, Interval> changes;

  [[nodiscard]] bool is_mean() const { return with.size() > 1; }
  /// "better", "worse", "no difference shown" or "no verdict".
  [[nodiscard]] std::string verdict(const std::string& metric) const;
};

/// The effects among rows that are alike but for the three parts and the scale.
struct Ablation {
  std::vector<std::string> metrics;
  std::vector<Effect> effects;
};

struct Ablations {
  std::vector<Ablation> all;
  size_t comparisons = 0;
  double confidence = 1 - kRisk;  ///< Of each interval, so that all hold together (Bonferroni).
};

Ablations find_effects(const Rows& rows);

/// A table and a figure for each ablation.
Section effects_section(const Ablations& ablations);

}  // namespace ballast::report
