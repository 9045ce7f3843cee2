#include "networks/layout.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <span>

namespace ballast {
namespace {

constexpr size_t kNamesShown = 4;

std::string list_some(const char* kind, const std::vector<std::string>& entries) {
  if (entries.empty()) return "";
  const auto shown = std::span(entries).first(std::min(entries.size(), kNamesShown));
  return fmt::format("\n  {} {}: {}{}", entries.size(), kind, fmt::join(shown, "; "),
                     shown.size() < entries.size() ? "; ..." : "");
}

}  // namespace

std::string describe_misfit(const StateDict& state, const Layout& layout) {
  std::vector<std::string> missing, extra, misshapen;
  for (const auto& [name, shape] : layout) {
    const auto found = state.find(name);
    if (found == state.end()) {
      missing.push_back(fmt::format("{} {}", name, shape));
    } else if (found->second.sizes() != shape) {
      misshapen.push_back(fmt::format("{} is {}, not {}", name, found->second.sizes().vec(), shape));
    }
  }
  for (const auto& [name, tensor] : state) {
    if (!layout.contains(name)) extra.push_back(fmt::format("{} {}", name, tensor.sizes().vec()));
  }
  return list_some("missing", missing) + list_some("extra", extra) + list_some("misshapen", misshapen);
}

}  // namespace ballast
