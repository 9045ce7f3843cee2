#pragma once

#include "harness/report/effects.h"
#include "harness/report/tables.h"

namespace ballast::report {

/// A line for each row, with every metric at full precision.
std::string rows_as_csv(const Rows& rows, const Results& results);

/// A line for each effect and metric.
std::string effects_as_csv(const Ablations& ablations);

}  // namespace ballast::report
