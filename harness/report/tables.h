// The tables of results.
#pragma once

#include <set>

#include "harness/report/document.h"
#include "harness/report/rows.h"

namespace ballast::report {

struct Results {
  Section section;
  std::set<std::pair<const Row*, std::string>> bold;  ///< Rows and metrics.
};

/// A table for each of the paper's, and one for the other rows. No column mixes bases.
Results tabulate(const Rows& rows);

}  // namespace ballast::report
