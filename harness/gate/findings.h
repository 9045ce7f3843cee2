// A comparison, written for people and for CI systems.
#pragma once

#include <string>

#include "harness/gate/comparison.h"

namespace ballast {

std::string findings_as_text(const Comparison& comparison);
std::string findings_as_markdown(const Comparison& comparison);
/// A suite for each row and a case for each metric. A regression is a failure, and undecided an error.
std::string findings_as_junit(const Comparison& comparison);
Json findings_as_json(const Comparison& comparison);

int exit_status(const Comparison& comparison);

/// With its sign, and its interval where it has one.
std::string format_difference(const std::string& metric, const Difference& difference);

}  // namespace ballast
