#include "harness/run/display.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "harness/common/escape.h"
#include "harness/common/metric_facts.h"
#include "harness/common/protocol.h"

namespace ballast {
namespace {

std::string format_table(const std::vector<Json>& records) {
  std::vector<std::string> columns;
  std::vector<std::vector<std::string>> lines{{"row"}};
  for (const MetricFacts& facts : kMetricFacts) {
    const auto has_it = [&](const Json& record) { return record.at("metrics").contains(facts.name); };
    if (!facts.main || std::ranges::none_of(records, has_it)) continue;
    columns.emplace_back(facts.name);
    lines[0].emplace_back(facts.heading);
  }
  std::vector<std::string> notes;
  for (const Json& record : records) {
    const bool tuned = record.value("tuned", true);
    auto& line = lines.emplace_back(1, record.at("name").get<std::string>() + (tuned ? "" : " *"));
    const Json& metrics = record.at("metrics");
    for (const auto& metric : columns)
      line.push_back(metrics.contains(metric) ? format_estimate(metric, metrics.at(metric)) : "-");
    auto own = record.value("notes", std::vector<std::string>());
    if (!tuned) own.emplace_back("a row marked * has a scale that is a guess; tune it before comparing");
    std::ranges::copy_if(own, std::back_inserter(notes),
                         [&](const std::string& note) { return std::ranges::count(notes, note) == 0; });
  }
  std::string text =
      describe_protocol(records[0]) + "\n\n" + format_columns(lines) + (notes.empty() ? "" : "\n");
  for (const auto& note : notes) text += "note: " + note + "\n";
  return text;
}

}  // namespace

std::string format_columns(const std::vector<std::vector<std::string>>& lines) {
  std::map<size_t, size_t> widths;
  for (const auto& line : lines) {
    for (size_t column = 0; column < line.size(); ++column)
      widths[column] = std::max(widths[column], characters_in(line[column]));
  }
  std::string text;
  for (const auto& line : lines) {
    for (size_t column = 0; column < line.size(); ++column) {
      text += line[column] + (column + 1 < line.size()
                                  ? std::string(widths[column] - characters_in(line[column]) + 2, ' ')
                                  : "\n");
    }
  }
  return text;
}

std::string format_estimate(const std::string& metric, const Json& estimate) {
  const int decimals = facts_of(metric).decimals;
  const auto number = [&](const char* key) {
    return fmt::format("{:.{}f}", estimate.at(key).get<double>(), decimals);
  };
  const bool bounded = estimate.at("low").is_number() && std::isfinite(estimate.at("low").get<double>());
  return number("value") + (bounded ? fmt::format(" [{}, {}]", number("low"), number("high")) : "");
}

std::string format_tables(const Json& records) {
  std::map<std::string, size_t> positions;
  std::vector<std::vector<Json>> groups;
  std::string not_run;
  for (const Json& record : records) {
    if (record.contains("not_run"))
      not_run += fmt::format("{}: not run: {}\n", record.value("name", ""), record.value("not_run", ""));
    if (!record.contains("metrics")) continue;
    const auto [entry, is_new] = positions.emplace(protocol_key(record), groups.size());
    if (is_new) groups.emplace_back();
    groups[entry->second].push_back(record);
  }
  std::vector<std::string> tables;
  std::ranges::transform(groups, std::back_inserter(tables), format_table);
  if (!not_run.empty()) tables.push_back(not_run);
  return fmt::format("{}", fmt::join(tables, "\n"));
}

void print(const std::string& text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
  }
}

}  // namespace ballast
