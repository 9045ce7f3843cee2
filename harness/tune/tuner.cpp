#include "harness/tune/tuner.h"

#include <fmt/ranges.h>

#include <cmath>
#include <set>

#include "formats/error.h"
#include "harness/common/build_info.h"
#include "harness/experiment/row_settings.h"
#include "harness/run/image_set.h"
#include "harness/tune/search.h"

namespace ballast {
namespace {

using Changes = std::map<std::string, std::string>;

Search search_for(const RowSettings& row) {
  const GradientRule& rule = row.process.rule;
  return Search(
      {row.tuning.scales[0], row.tuning.scales[1], rule.suppression, !rule.by_deviation, row.tuning.samples});
}

Changes changes_for(double scale, double k) {
  Changes changes{{"scale", fmt::format("{}", scale)}};
  if (k > 0) changes["suppression"] = fmt::format("{}", k);
  return changes;
}

RowSettings trial_of(const RowSettings& row, const Search& search, Search::Point point) {
  const Changes axes = changes_for(search.scale_of(point), search.k_of(point));
  Changes changes{{"seed", std::to_string(row.tuning.seed)},
                  {"samples", std::to_string(search.samples())},
                  {"tuned", "true"},
                  {"trace", "0"}};
  changes.insert(axes.begin(), axes.end());
  for (const auto& guide : row.guides) {
    if (guide.kind == GuideSettings::Kind::kStyle) changes[guide.section + ".diagonal"] = "true";
  }
  RowSettings trial = changed_row(row, changes);
  for (const auto& [key, value] : axes) trial.name += fmt::format("/{}={}", key, value);
  trial.captions = {{"sweep", {{"method", row.name}, {"axes", axes}}}};
  return trial;
}

Standing standing_of(const TuningSettings& tuning, const Json& record) {
  if (record.contains("error")) return {INFINITY, INFINITY};
  const auto value = [&](const std::string& metric) {
    const Json& metrics = record.at("metrics");
    if (metrics.contains(metric)) return metrics.at(metric).at("value").get<double>();
    std::vector<std::string> names;
    for (const auto& [name, estimate] : metrics.items()) names.push_back(name);
    throw InputError("row {} cannot be tuned by {}; its metrics are {}", to_text(record.at("name")), metric,
                     fmt::join(names, ", "));
  };
  Standing standing;
  for (const auto& [metric, weight] : tuning.minimise) standing.objective += weight * value(metric);
  for (const auto& [metric, bound] : tuning.at_least)
    standing.violation += std::max(bound - value(metric), 0.0);
  for (const auto& [metric, bound] : tuning.at_most)
    standing.violation += std::max(value(metric) - bound, 0.0);
  return standing;
}

/// Where a search's outcome is kept. Scoring again on other hardware could tip a close call, and a new scale
/// would start the row again.
std::filesystem::path outcome_path(const Binding& binding, const Store& trials, const RowSettings& row) {
  const Search search = search_for(row);
  const Json first = identify_row(trial_of(row, search, search.candidates()[0]), trials, binding, {});
  const TuningSettings& tuning = row.tuning;
  Json inputs = Json::array();
  for (const auto& file : row.inputs()) inputs.push_back(digest_once(file.path));
  return trials.root() /
         fmt::format("outcome-{}.json",
                     short_hash({first.at("id"), first.at("activations"), first.value("protocol", ""), inputs,
                                 tuning.samples, tuning.scales, tuning.minimise, tuning.at_least,
                                 tuning.at_most, kBuild.sampling_code}));
}

Json outcome_of(const Search& search, const TuningSettings& tuning) {
  return {{"scale", search.scale_of(search.best())},
          {"suppression", search.k_of(search.best())},
          {"on_edge", search.on_edge()},
          {"feasible", search.best_standing().violation == 0},
          {"seed", tuning.seed},
          {"samples", search.spent()},
          {"grid_samples", search.grid_cost()}};
}

void adopt(RowSettings& row, const Json& outcome) {
  Changes changes = changes_for(outcome.at("scale"), outcome.at("suppression"));
  changes["tuned"] = outcome.at("feasible") == false ? "false"
                     : outcome.at("on_edge") == true ? "edge"
                                                     : "true";
  row = changed_row(row, changes);
  row.captions["tuning"] = outcome;
}

void check_tunable(const RowSettings& row) {
  if (row.tuning.seed == row.process.seed)
    throw InputError("row '{}' would be tuned on its own seed, which flatters it; give another tune.seed",
                     row.name);
}

/// At once, so that a fresh start that is interrupted does not fall back on the earlier search.
void forget(const Binding& binding, const Store& trials, const RowSettings& row) {
  std::filesystem::remove(outcome_path(binding, trials, row));
  for (const Json& trial : trials.records()) {
    if (trial.at("sweep").at("method") == Json(row.name)) trials.set_row_aside(trial.at("id"));
  }
}

/// Runs one round of every search that is not over, and says whether there was one.
bool run_round(Job& job, Runner& runner, const Store& trials, std::map<const RowSettings*, Search>& searches,
               const ResumeOptions& resume, std::set<std::string>& renewed) {
  std::vector<RowSettings> candidates;
  for (const auto& [row, search] : searches) {
    for (const auto point : search.candidates()) candidates.push_back(trial_of(*row, search, point));
  }
  if (candidates.empty()) return false;
  job.say(fmt::format("tuning: a round of {} candidates", candidates.size()));
  // A candidate that goes on to the next round must keep its samples.
  for (const auto& candidate : candidates) {
    if (resume.fresh && job.world.leads()) {
      const std::string id = identify_row(candidate, trials, job.binding, resume).at("id");
      if (renewed.insert(id).second) trials.set_row_aside(id);
    }
  }

  const Json records = runner.complete(candidates, trials, {.accept_code = resume.accept_code});
  size_t next = 0;
  for (auto& [row, search] : searches) {
    std::vector<Standing> standings(search.candidates().size());
    for (Standing& standing : standings) standing = standing_of(row->tuning, records[next++]);
    if (!standings.empty()) search.report(standings);
  }
  return true;
}

}  // namespace

void recall_tuning(RowSettings& row, const Store& store, const Binding& binding) {
  if (!store.tuning().exists() || !std::ranges::all_of(row.inputs(), &InputFile::is_present)) return;
  if (const Json outcome = read_json(outcome_path(binding, store.tuning(), row)); !outcome.is_null())
    adopt(row, outcome);
}

int64_t tuning_samples(const RowSettings& row) { return 4 * row.tuning.samples; }

void tune_rows(Job& job, Runner& runner, const Store& store, const std::vector<RowSettings*>& rows,
               const ResumeOptions& resume) {
  const Store trials = store.tuning();
  Json outcomes = Json::parse(job.world.from_leader([&] {
    Json known = Json::array();
    if (trials.exists()) trials.remove_unfinished_files();
    for (const auto* row : rows) {
      check_tunable(*row);
      if (resume.fresh) forget(job.binding, trials, *row);
      known.push_back(read_json(outcome_path(job.binding, trials, *row)));
    }
    return to_text(known);
  }));

  // The rows lie in one array, so their addresses are in the same order on every rank.
  std::map<const RowSettings*, Search> searches;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (outcomes[i].is_null()) searches.emplace(rows[i], search_for(*rows[i]));
  }
  for (std::set<std::string> renewed; run_round(job, runner, trials, searches, resume, renewed);) {
  }

  for (size_t i = 0; i < rows.size(); ++i) {
    RowSettings& row = *rows[i];
    Json& outcome = outcomes[i];
    if (outcome.is_null()) {
      outcome = outcome_of(searches.at(&row), row.tuning);
      if (job.world.leads()) write_json(outcome_path(job.binding, trials, row), outcome);
    }
    adopt(row, outcome);
    if (row.tuned == Tuned::kNo)
      job.say(fmt::format("note: no scale of {} met the constraints; it takes the nearest, marked as untuned",
                          row.name));
  }
}

}  // namespace ballast
