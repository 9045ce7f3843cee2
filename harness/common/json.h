#pragma once

#include <nlohmann/json.hpp>

#include <filesystem>
#include <string>

namespace ballast {

using Json = nlohmann::ordered_json;

/// Bytes that are not UTF-8, as a path may hold, are replaced.
std::string to_text(const Json& json, int indent = -1);

/// Null if there is no such file.
Json read_json(const std::filesystem::path& path);
void write_json(const std::filesystem::path& path, const Json& json);

/// 16 hex digits that depend on the contents, but not on the order of keys.
std::string short_hash(const Json& json);

}  // namespace ballast
