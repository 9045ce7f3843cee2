#include "harness/common/protocol.h"

#include <fmt/format.h>

#include <filesystem>

namespace ballast {

Json protocol_of(const Json& record) {
  Json protocol;
  for (const char* key : {"samples", "extractor", "extractor_sha256", "reference_sha256", "protocol"})
    protocol[key] = record.value(key, Json());
  // What a guide is called changes no figure.
  if (const Json measures = record.value("measures", Json()); !measures.is_null()) {
    for (int guides = 0; const auto& [section, basis] : measures.items())
      protocol["measures"][section == "judge" ? section : fmt::format("guide {}", ++guides)] = basis;
  }
  return protocol;
}

std::string protocol_key(const Json& record) { return short_hash(protocol_of(record)); }

std::string describe_protocol(const Json& record) {
  const auto text = [&](const char* key) { return record.at(key).get<std::string>(); };
  const Json measures = protocol_of(record).value("measures", Json::object());
  std::string own;
  for (const auto& [section, basis] : measures.items())
    own += fmt::format(", {} {:.8}", section, short_hash(basis));
  return fmt::format("{} samples against {} ({} images); extractor {}, protocol {}{}; 95% intervals",
                     record.at("samples").get<int64_t>(),
                     std::filesystem::path(text("reference")).filename().string(),
                     record.at("reference_images").get<int64_t>(), text("extractor"), text("protocol"), own);
}

}  // namespace ballast
