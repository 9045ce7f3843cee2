// The file that keeps snapshots in a repository.
#pragma once

#include "harness/gate/snapshot.h"

namespace ballast {

/// Throws an `InputError` unless it is a sound baseline file.
std::vector<Snapshot> read_baseline(const std::filesystem::path& path);
/// The rows are scored. No path of this machine goes into the file.
void write_baseline(const std::filesystem::path& path, const std::vector<Snapshot>& rows);

}  // namespace ballast
