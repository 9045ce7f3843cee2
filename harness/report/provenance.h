// What the results rest on.
#pragma once

#include "harness/report/document.h"
#include "harness/report/rows.h"

namespace ballast::report {

/// Settings, code, libraries and hardware: what all rows share, and what each has of its own.
Section provenance_section(const Rows& rows);

/// Each distinct value of a fact of provenance.
std::vector<std::string> distinct_facts(const Rows& rows, const std::string& key);

}  // namespace ballast::report
