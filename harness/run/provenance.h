// Facts about the machine and the user's work, for a result's record. None of them throws, and a fact that
// cannot be had is null.
#pragma once

#include <cstdint>
#include <string>

#include "harness/common/json.h"

namespace ballast {

/// The processor's model, as the kernel names it.
const Json& cpu_model();

/// "user_commit", "user_commit_time" and "user_dirty" of the git repository around the working folder, the
/// job's id, and the system's software. Found at the first call, which takes a few seconds at worst.
const Json& circumstances();

/// As 2027-01-31T12:00:00Z, which sorts as text.
std::string format_time(int64_t seconds_since_1970);

}  // namespace ballast
