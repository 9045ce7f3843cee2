#pragma once

#include <string>

#include "formats/input_file.h"

namespace ballast {

/// "a, b, c and 7 more", for a message that says what a file holds.
template <class Names>
std::string listing(const Names& names) {
  constexpr size_t kMostShown = 12;
  std::string text;
  size_t shown = 0;
  for (const auto& name : names) {
    if (shown == kMostShown) return fmt::format("{} and {} more", text, names.size() - shown);
    text += (shown++ == 0 ? "" : ", ") + printable(name);
  }
  return shown == 0 ? "nothing" : text;
}

}  // namespace ballast
