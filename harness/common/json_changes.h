#pragma once

#include <fmt/format.h>

#include <functional>
#include <string>

#include "harness/common/json.h"

namespace ballast {

using ChangeVisitor = std::function<void(const std::string& key, const Json& before, const Json& after)>;

/// Visits each dotted key whose values differ. An absent value is null, and a list is one value.
inline void for_each_change(const Json& before, const Json& after, const ChangeVisitor& visit,
                            const std::string& key = "") {
  if (!before.is_object() || !after.is_object()) {
    if (before != after) visit(key, before, after);
    return;
  }
  Json both = before;
  both.update(after);
  for (const auto& [name, value] : both.items())
    for_each_change(before.value(name, Json()), after.value(name, Json()), visit,
                    key.empty() ? name : fmt::format("{}.{}", key, name));
}

}  // namespace ballast
