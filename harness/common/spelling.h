#pragma once

#include <string>
#include <vector>

namespace ballast {

/// Of ASCII letters.
std::string lower_case(std::string text);

/// The most alike of `names`, which is not empty.
std::string nearest(const std::string& typed, const std::vector<std::string>& names);

}  // namespace ballast
