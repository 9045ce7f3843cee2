// What the figures of a scored record rest on.
#pragma once

#include <string>

#include "harness/common/json.h"

namespace ballast {

/// The parts that must agree for figures to be comparable.
Json protocol_of(const Json& record);

/// Equal for records whose figures can be compared.
std::string protocol_key(const Json& record);

std::string describe_protocol(const Json& record);

}  // namespace ballast
