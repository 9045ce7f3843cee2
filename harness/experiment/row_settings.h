#pragma once

#include <string>

#include "harness/experiment/experiment.h"
#include "harness/experiment/settings.h"

namespace ballast {

/// Gives the keys of docs/experiments.md their meaning. `file` stands in errors that have no line, and
/// `scored` is as in `ExperimentChoice`.
RowSettings read_row(const std::string& name, Settings& settings, const std::string& file,
                     bool scored = true);

/// `row` read again, with these keys changed.
RowSettings changed_row(const RowSettings& row, const std::map<std::string, std::string>& changes);

}  // namespace ballast
