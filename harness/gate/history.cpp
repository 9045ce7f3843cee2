#include "harness/gate/history.h"

#include <algorithm>
#include <cmath>
#include <fstream>

#include "formats/error.h"
#include "formats/posix_file.h"
#include "harness/common/protocol.h"

namespace ballast {
namespace {

namespace fs = std::filesystem;

constexpr int kHistoryFormat = 1;

Entry parse_entry(const std::string& text) {
  const Json line = Json::parse(text);
  if (line.at("history_format").get<int>() > kHistoryFormat)
    throw std::invalid_argument("a later Ballast wrote it");
  Entry entry{
      .commit = line.at("commit"),
      .row = line.at("row"),
      .dirty = line.at("dirty") == true,
      .time = line.at("time"),
      .id = line.at("id"),
      .protocol = fmt::format("{} samples, extractor {}, protocol {} ({})", line.at("samples").get<int64_t>(),
                              line.at("extractor").get<std::string>(), line.at("protocol").get<std::string>(),
                              line.at("protocol_hash").get<std::string>().substr(0, 8)),
      .seed = line.at("seed").is_null() ? "-" : to_text(line.at("seed")),
      .samples = line.at("samples"),
      .line = line};
  for (const auto& [metric, figure] : line.at("metrics").items()) {
    const auto bound = [&](const char* key) {
      return figure.at(key).is_null() ? std::nan("") : figure.at(key).get<double>();
    };
    entry.metrics[metric] = {figure.at("value"), bound("low"), bound("high")};
  }
  return entry;
}

Json commit_of(const Json& provenance, const std::string& given) {
  const Json user = provenance.value("user_commit", Json());
  if (!given.empty())
    return {{"commit", given},
            {"dirty", provenance.value("user_dirty", Json())},
            {"time", provenance.at("time")}};
  if (!user.is_null())
    return {{"commit", user},
            {"dirty", provenance.at("user_dirty")},
            {"time", provenance.at("user_commit_time")}};
  const std::string own = provenance.at("commit");
  if (own.empty() || own == "unknown") throw InputError("the run names no commit; give one with --commit");
  return {{"commit", own.substr(0, own.find("-dirty"))},
          {"dirty", own.ends_with("-dirty")},
          {"time", provenance.at("time")}};
}

Json line_for(const Json& record, const std::string& commit) {
  const Json& provenance = record.at("provenance");
  Json line{{"history_format", kHistoryFormat}};
  line.update(commit_of(provenance, commit));
  line["row"] = record.at("name");
  for (const char* key : {"id", "samples", "extractor", "protocol"}) line[key] = record.at(key);
  line.update({{"protocol_hash", protocol_key(record)},
               {"seed", record.value(Json::json_pointer("/settings/seed"), Json())},
               {"ballast", provenance.at("commit")},
               {"device", provenance.at("device")},
               {"metrics", Json::object()}});
  for (const auto& [metric, figure] : record.at("metrics").items()) {
    for (const char* key : {"value", "low", "high"}) line["metrics"][metric][key] = figure.at(key);
  }
  return line;
}

/// Scoring the same samples again gives another time, but no new result.
bool same_result(const Json& a, const Json& b) {
  return std::ranges::all_of(std::array{"commit", "dirty", "row", "id", "protocol_hash", "metrics"},
                             [&](const char* key) { return a.at(key) == b.at(key); });
}

bool lacks_final_newline(const fs::path& path) {
  std::ifstream file(path);
  return file.seekg(-1, std::ios::end) && file.get() != '\n';
}

}  // namespace

std::string Entry::label() const {
  const bool is_hash = commit.find_first_not_of("0123456789abcdef") == std::string::npos;
  return (is_hash ? commit.substr(0, 10) : commit) + (dirty ? "-dirty" : "");
}

std::vector<Entry> read_history(const fs::path& path) {
  if (!fs::is_regular_file(path))
    throw InputError("there is no history file at {}; 'ballast history RUN' starts one", path.string());
  std::ifstream file(path);
  if (!file) throw_errno("read", path);
  std::vector<Entry> entries;
  size_t number = 1;
  for (std::string text; std::getline(file, text); ++number) try {
      // The three bytes are those of a byte order mark.
      if (text.find_first_not_of(" \t\r\xEF\xBB\xBF") != std::string::npos)
        entries.push_back(parse_entry(text));
    } catch (const std::exception& error) {
      throw InputError("{}:{}: this is not an entry of a history: {}", path.string(), number, error.what());
    }
  std::ranges::stable_sort(entries, {}, &Entry::time);
  return entries;
}

size_t extend_history(const fs::path& path, const std::vector<Json>& records, const std::string& commit) {
  const auto known = fs::exists(path) ? read_history(path) : std::vector<Entry>();
  std::string text;
  for (const Json& record : records) {
    const Json line = line_for(record, commit);
    if (std::ranges::none_of(known, [&](const Entry& entry) { return same_result(entry.line, line); }))
      text += to_text(line) + "\n";
  }
  if (text.empty()) return 0;
  fs::create_directories(fs::absolute(path).parent_path());
  // One appending write, so that jobs that finish together lose none of each other's lines.
  const PosixFile file(path, O_WRONLY | O_CREAT | O_APPEND);
  file.write((lacks_final_newline(path) ? "\n" : "") + text);
  file.sync();
  return std::ranges::count(text, '\n');
}

std::vector<Track> tracks_of(const std::vector<Entry>& entries) {
  std::map<std::pair<std::string, std::string>, size_t> positions;
  std::vector<Track> tracks;
  for (const auto& entry : entries) {
    const auto [position, is_new] = positions.emplace(std::pair(entry.row, entry.protocol), tracks.size());
    if (is_new) tracks.emplace_back();
    tracks[position->second].push_back(entry);
  }
  return tracks;
}

}  // namespace ballast
