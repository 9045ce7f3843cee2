#include "harness/experiment/only.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <sstream>

#include "formats/error.h"
#include "harness/common/spelling.h"

namespace ballast {

std::vector<std::string> names_in_only(const std::vector<std::string>& only,
                                       const std::vector<std::string>& known) {
  if (only.empty() || known.empty()) return known;
  const auto exists = [&](const std::string& name) { return std::ranges::find(known, name) != known.end(); };
  std::vector<std::string> names;
  for (const auto& typed : only) {
    // A name may itself hold a comma.
    const char separator = exists(typed) ? '\n' : ',';
    std::istringstream parts(typed);
    for (std::string name; std::getline(parts >> std::ws, name, separator);) {
      if (!exists(name))
        throw InputError("--only: there is no row '{}'; did you mean '{}'? The rows are {}", name,
                         nearest(name, known), fmt::join(known, ", "));
      names.push_back(name);
    }
  }
  if (names.empty()) throw InputError("--only names no row; the rows are {}", fmt::join(known, ", "));
  return names;
}

}  // namespace ballast
