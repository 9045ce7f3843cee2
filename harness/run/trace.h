#pragma once

#include <filesystem>

#include "harness/run/models.h"
#include "harness/run/plan.h"

namespace ballast {

/// Samples the row's first `traced` images again, and writes what happened on the way, as docs/store.md
/// describes it.
void write_trace(const std::filesystem::path& path, Models& models, const PlannedRow& row);

}  // namespace ballast
