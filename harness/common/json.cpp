#include "harness/common/json.h"

#include <fmt/ranges.h>

#include <fstream>
#include <set>

#include "formats/atomic_file.h"
#include "formats/digest.h"
#include "formats/error.h"

namespace ballast {

std::string to_text(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

Json read_json(const std::filesystem::path& path) {
  std::ifstream file(path);
  if (!file && (errno == ENOENT || errno == ENOTDIR || errno == ESTALE)) return nullptr;
  if (!file) throw std::system_error(errno, std::generic_category(), "cannot read " + path.string());
  Json json = Json::parse(file, nullptr, false);
  if (!json.is_object())
    throw InputError("{} is damaged; delete it, and the same command writes it again", path.string());
  return json;
}

void write_json(const std::filesystem::path& path, const Json& json) {
  write_file(path, to_text(json, 2) + "\n");
}

std::string short_hash(const Json& json) {
  std::set<std::string> lines;
  const Json leaves = json.flatten();
  for (const auto& [pointer, value] : leaves.items()) lines.insert(pointer + "=" + to_text(value));
  return sha256(fmt::format("{}", fmt::join(lines, "\n"))).substr(0, 16);
}

}  // namespace ballast
