#pragma once

#include <cstdint>
#include <string_view>

#include "formats/error.h"

namespace ballast {

/// Each target defines this. It may return or throw an InputError; anything else is a finding.
void fuzz(std::string_view bytes);

}  // namespace ballast
