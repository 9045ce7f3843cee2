#pragma once

#include <string>

#include "harness/experiment/experiment.h"
#include "harness/experiment/settings.h"

namespace ballast {

/// Gives the keys of docs/experiments.md their meaning. `file` stands in errors that have no line.
RowSettings read_row(const std::string& name, Settings settings, const std::string& file);

}  // namespace ballast
