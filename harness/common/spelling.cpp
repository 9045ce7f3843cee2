#include "harness/common/spelling.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace ballast {
namespace {

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      diagonal = std::exchange(row[j + 1],
                               std::min({row[j] + 1, row[j + 1] + 1, diagonal + (letter == b[j] ? 0 : 1)}));
    }
  }
  return row.back();
}

}  // namespace

std::string lower_case(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return text;
}

std::string nearest(const std::string& typed, const std::vector<std::string>& names) {
  const auto last_part = [](const std::string& key) { return key.substr(key.rfind('.') + 1); };
  const std::string wanted = lower_case(typed.substr(0, 200));
  // A right name at the wrong depth, or one that was cut short, counts as near.
  return *std::ranges::min_element(names, {}, [&](const std::string& name) {
    const size_t whole = edit_distance(wanted, name);
    const size_t near = name.starts_with(wanted) ? 1 : edit_distance(last_part(wanted), last_part(name)) + 1;
    return std::pair(std::min(whole, near), whole);
  });
}

}  // namespace ballast
