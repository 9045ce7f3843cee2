#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "formats/atomic_file.h"
#include "formats/error.h"
#include "harness/common/escape.h"
#include "harness/common/metric_facts.h"
#include "harness/gate/commands.h"
#include "harness/gate/findings.h"
#include "harness/gate/shifts.h"
#include "harness/report/plot.h"
#include "harness/run/display.h"
#include "harness/run/job.h"

namespace ballast {
namespace {

void record_run(const HistoryOptions& options) {
  std::vector<Json> records;
  std::ranges::transform(finished_rows(read_side(options.run), options.only), std::back_inserter(records),
                         &Snapshot::record);
  const size_t added = extend_history(options.file, records, options.commit);
  fmt::print(stderr, "Recorded in {}: {} of {} rows{}\n", options.file.string(), added, records.size(),
             added < records.size() ? "; the others are there already" : "");
}

std::vector<Entry> chosen_entries(const HistoryOptions& options) {
  auto entries = read_history(options.file);
  std::set<std::string> rows;
  for (const auto& entry : entries) rows.insert(entry.row);
  rows = chosen_names(rows, options.only);
  std::erase_if(entries, [&](const Entry& entry) { return !rows.contains(entry.row); });
  return entries;
}

/// The gated ones that some entry has.
std::vector<std::string> metrics_in(const std::vector<Entry>& entries, const Rule& rule) {
  std::vector<std::string> metrics;
  for (const auto& facts : kMetricFacts) {
    const std::string metric(facts.name);
    const auto has_it = [&](const Entry& entry) { return entry.metrics.contains(metric); };
    if (rule.gates(metric) && std::ranges::any_of(entries, has_it)) metrics.push_back(metric);
  }
  return metrics;
}

std::string format_track(const Track& track, const Rule& rule) {
  const auto metrics = metrics_in(track, rule);
  std::vector<std::vector<std::string>> lines{{"commit", "date", "seed"}};
  for (const auto& metric : metrics) lines[0].emplace_back(facts_of(metric).heading);
  for (const auto& entry : track) {
    lines.push_back({plain_line(entry.label()), entry.time.substr(0, 10), entry.seed});
    const Json& figures = entry.line.at("metrics");
    for (const auto& metric : metrics)
      lines.back().push_back(figures.contains(metric) ? format_estimate(metric, figures.at(metric)) : "-");
  }
  return plain_line(track[0].row + ": " + track[0].protocol) + "\n\n" + format_columns(lines) + "\n";
}

std::string describe(const Shift& shift) {
  const Entry &before = shift.last_before, &first = shift.first;
  const auto facts = facts_of(shift.metric);
  return plain_line(fmt::format("{}: {} of {} got {}, by {} from {:.{}f}. The entry before it is {}{}",
                                first.label(), facts.heading, first.row, shift.worse ? "worse" : "better",
                                format_difference(shift.metric, shift.difference), shift.before,
                                facts.decimals, before.label(),
                                before.id == first.id ? "" : "; its settings or weights changed"));
}

std::string as_text(const std::vector<Track>& tracks, const std::vector<Shift>& shifts, const Rule& rule) {
  std::string text;
  for (const auto& track : tracks) text += format_track(track, rule);
  for (const auto& shift : shifts) text += "Shift at " + describe(shift) + "\n";
  return shifts.empty() ? text + "No shift is both significant and past the tolerance.\n" : text;
}

Json as_json(const std::vector<Entry>& entries, const std::vector<Shift>& shifts) {
  Json json{{"entries", Json::array()}, {"shifts", Json::array()}};
  for (const auto& entry : entries) json["entries"].push_back(entry.line);
  for (const auto& shift : shifts) {
    json["shifts"].push_back({{"commit", shift.first.commit},
                              {"dirty", shift.first.dirty},
                              {"previous_commit", shift.last_before.commit},
                              {"row", shift.first.row},
                              {"metric", shift.metric},
                              {"before", shift.before},
                              {"difference", shift.difference.value},
                              {"low", shift.difference.low},
                              {"high", shift.difference.high},
                              {"worse", shift.worse},
                              {"settings_changed", shift.first.id != shift.last_before.id}});
  }
  return json;
}

/// The entries share a protocol. A dashed line stands before the first commit of each shift.
Plot plot_of(const std::vector<Entry>& entries, const std::string& metric, const std::vector<Shift>& shifts) {
  const std::string& protocol = entries[0].protocol;
  Plot plot{protocol, {"commit"}, {std::string(facts_of(metric).heading)}};
  auto& commits = plot.x.categories;
  for (const auto& entry : entries) {
    if (std::ranges::count(commits, entry.label()) == 0) commits.push_back(entry.label());
  }
  const auto position = [&](const Entry& entry) {
    return static_cast<double>(std::ranges::find(commits, entry.label()) - commits.begin());
  };
  for (const auto& track : tracks_of(entries)) {
    PlotSeries& series = plot.series.emplace_back(track[0].row);
    for (const auto& entry : track) {
      if (!entry.metrics.contains(metric)) continue;
      const auto& [value, low, high] = entry.metrics.at(metric);
      series.points.push_back({position(entry), value, low, high});
    }
  }
  for (const auto& shift : shifts) {
    if (shift.metric == metric && shift.first.protocol == protocol)
      plot.x.rules.push_back(position(shift.first) - 0.5);
  }
  return plot;
}

void write_plot(const std::filesystem::path& path, const std::vector<Entry>& entries,
                const std::vector<Shift>& shifts, const Rule& rule) {
  std::map<std::string, std::vector<Entry>> by_protocol;
  for (const auto& entry : entries) by_protocol[entry.protocol].push_back(entry);
  std::vector<Plot> panels;
  for (const auto& [protocol, own] : by_protocol) {
    for (const auto& metric : metrics_in(own, rule)) panels.push_back(plot_of(own, metric, shifts));
  }
  if (panels.empty()) throw InputError("the history has no figure to plot");
  write_file(path, draw(panels, plot_format_of(path)));
}

}  // namespace

int history_command(const HistoryOptions& options) {
  const Rule rule(options.rule);
  if (!options.plot.empty())
    plot_format_of(options.plot);  // A wrong name is refused before anything is recorded.
  if (!options.run.empty()) record_run(options);
  const auto entries = chosen_entries(options);
  const auto tracks = tracks_of(entries);
  const auto shifts = find_shifts(tracks, rule);
  print(options.json ? to_text(as_json(entries, shifts), 2) + "\n" : as_text(tracks, shifts, rule));
  if (!options.plot.empty()) write_plot(options.plot, entries, shifts, rule);
  return kDone;
}

}  // namespace ballast
