// The tables of results, and of what they rest on.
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

/// Settings, code, libraries and hardware: what all rows share, and what each has of its own.
Section provenance_section(const Rows& rows);

/// Each distinct value of a fact of provenance.
std::vector<std::string> distinct_facts(const Rows& rows, const std::string& key);

}  // namespace ballast::report
