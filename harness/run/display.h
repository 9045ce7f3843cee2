// Results as text for a terminal.
#pragma once

#include <string>
#include <vector>

#include "harness/common/json.h"

namespace ballast {

/// Aligned columns. The first line is the heading.
std::string format_columns(const std::vector<std::vector<std::string>>& lines);

/// A metric's value, with its interval where it has one.
std::string format_estimate(const std::string& metric, const Json& estimate);

/// The main metrics of some records. Rows of different protocols or sample counts get tables of their own.
/// Rows that were not run follow, each with the reason.
std::string format_tables(const Json& records);

/// Writes to standard output, or throws.
void print(const std::string& text);

}  // namespace ballast
