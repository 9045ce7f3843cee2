#pragma once

#include <string>
#include <vector>

namespace ballast {

/// The names that --only gives, in its order. Each of `only` is one of `known`, or several with commas
/// between; anything else is an `InputError`.
std::vector<std::string> names_in_only(const std::vector<std::string>& only,
                                       const std::vector<std::string>& known);

}  // namespace ballast
