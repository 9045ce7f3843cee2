// Finds where a history's figures changed their level.
#pragma once

#include <string>
#include <vector>

#include "harness/gate/history.h"
#include "harness/gate/rule.h"
#include "metrics/interval.h"

namespace ballast {

struct Shift {
  std::string metric;
  Entry last_before, first;
  double before = 0;      ///< The mean since the previous shift.
  Difference difference;  ///< With its 95% interval.
  bool worse = false;
};

/// Shifts of gated metrics, either way, that are past the tolerance and significant among all that are tried.
std::vector<Shift> find_shifts(const std::vector<Track>& tracks, const Rule& rule);

}  // namespace ballast
