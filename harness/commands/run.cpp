// `run` and `tune`, which differ in what they do once the scales are known.
#include <fmt/ranges.h>

#include <algorithm>
#include <optional>

#include "cluster/stop.h"
#include "formats/atomic_file.h"
#include "formats/error.h"
#include "harness/commands/commands.h"
#include "harness/experiment/document.h"
#include "harness/report/report.h"
#include "harness/run/display.h"
#include "harness/run/runner.h"
#include "harness/store/owner.h"
#include "harness/tune/tuner.h"

namespace ballast {
namespace {

/// An experiment whose store this job has taken, and whose inputs are sound.
class Opened {
 public:
  Opened(Job& job, const RunOptions& options)
      : experiment(load_experiment(options.experiment)),
        store(options.out_for(experiment)),
        runner(job, options.commit_seconds, [this](const Json& progress) { owner_->publish(progress); }) {
    job.world.from_leader([&] {
      check_inputs(experiment);
      owner_ = std::make_unique<Owner>(store);
      return "";
    });
    for (const auto& line : job.world.from_all(job.describe_rank())) job.say(line);
    for (const auto& note : experiment.notes) job.say("note: " + note);
    if (options.resume.fresh) job.say("note: if this run is interrupted, continue it without --fresh");
    runner.prepare(runnable());
  }

  [[nodiscard]] std::vector<RowSettings> runnable() const {
    std::vector<RowSettings> rows;
    std::ranges::copy_if(experiment.rows, std::back_inserter(rows),
                         [](const auto& row) { return row.not_run.empty(); });
    return rows;
  }

  std::vector<RowSettings*> guided_rows(const std::function<bool(Tuned)>& wanted) {
    std::vector<RowSettings*> rows;
    for (auto& row : experiment.rows) {
      if (row.not_run.empty() && row.guidance != Guidance::kNone && wanted(row.tuned)) rows.push_back(&row);
    }
    return rows;
  }

  Experiment experiment;
  Store store;
  Runner runner;

 private:
  std::unique_ptr<Owner> owner_;
};

/// Gives each row its place in the store before it has an id. One that cannot be run keeps any result that
/// it has there, such as another method's scores. A `fresh` start sets the others' samples aside
/// now, since tuning may be interrupted.
void announce(const std::vector<RowSettings>& rows, const Store& store, bool fresh) {
  std::map<std::string, Json> earlier;
  for (const Json& record : store.records()) earlier[record.at("name")] = record;
  Json records = Json::array();
  for (const auto& row : rows) {
    Json record = earlier[row.name];
    if (fresh && row.not_run.empty() && record.contains("settings")) {
      store.set_row_aside(record.at("id"));
      record = nullptr;
    }
    if (!record.contains("id")) record = {{"name", row.name}, {"samples", row.samples}};
    if (!record.contains("id") && !row.not_run.empty()) record["not_run"] = row.not_run;
    record.update(row.captions);
    records.push_back(record);
  }
  store.update_records(records);
}

void run(Job& job, const RunOptions& options) {
  Opened opened(job, options);
  const Store& store = opened.store;
  const auto& rows = opened.experiment.rows;
  const auto untuned = opened.guided_rows([](Tuned tuned) { return tuned == Tuned::kFirst; });
  if (job.world.leads() && (!untuned.empty() || opened.runnable().size() < rows.size()))
    announce(rows, store, options.resume.fresh && !untuned.empty());
  tune_rows(job, opened.runner, store, untuned, options.resume);
  opened.runner.complete(opened.runnable(), store, options.resume);
  if (!job.world.leads()) return;

  std::map<std::string, Json> stored;
  for (const Json& record : store.records()) stored[record.at("name")] = record;
  Json records = Json::array();
  std::vector<std::string> failures;
  for (const auto& row : rows) {
    const Json& record = records.emplace_back(stored.at(Json::parse(to_text(row.name))));
    if (record.contains("error"))
      failures.push_back(fmt::format("row {} failed: {}", row.name, record.value("error", "")));
  }
  job.output = options.json ? to_text({{"rows", records}}, 2) + "\n" : format_tables(records);
  write_reports(store);
  job.say(fmt::format("The run is in {}, with its tables in report.md and pictures in {}",
                      store.root().string(), store.grid("x").parent_path().string()));
  if (!failures.empty()) throw std::runtime_error(fmt::format("{}", fmt::join(failures, "\n")));
}

/// What all rows say alike stands once, at the top.
Document document_of(const std::vector<RowSettings>& rows) {
  Document document{.shared = rows[0].typed};
  for (const auto& row : rows) {
    std::erase_if(document.shared, [&](const auto& entry) {
      return entry.first == "scale" || !row.typed.contains(entry.first) ||
             row.typed.at(entry.first).values != entry.second.values;
    });
  }
  for (const auto& row : rows) {
    SettingMap& own = document.rows.emplace_back(row.name, row.typed).settings;
    std::erase_if(own, [&](const auto& entry) { return document.shared.contains(entry.first); });
  }
  return document;
}

void tune(Job& job, const TuneOptions& options) {
  Opened opened(job, options.run);
  const auto rows = opened.guided_rows([](Tuned tuned) { return tuned != Tuned::kFixed; });
  if (rows.empty()) throw InputError("no row has a scale to tune: each is unguided, fixed, or cannot be run");
  const auto path = options.output.empty() ? opened.store.root() / "tuned.yaml" : options.output;
  if (std::filesystem::weakly_canonical(path) == std::filesystem::weakly_canonical(opened.experiment.path))
    throw InputError("{} is the experiment itself; name another file with -o", path.string());
  tune_rows(job, opened.runner, opened.store, rows, options.run.resume);
  if (!job.world.leads()) return;

  std::filesystem::create_directories(std::filesystem::absolute(path).parent_path());
  std::vector<RowSettings> kept;
  for (const auto& row : opened.experiment.rows) {
    const bool lacks_inputs = !row.not_run.empty() && !row.typed.contains("not_run");
    if (lacks_inputs) job.say(fmt::format("note: {} is left out, since {}", row.name, row.not_run));
    if (!lacks_inputs) kept.push_back(row);
  }
  write_file(path, to_yaml(document_of(kept)));
  Json records = Json::array();
  std::vector<std::vector<std::string>> lines{{"row", "scale", "k", "samples drawn", "in a whole grid", ""}};
  for (const auto* row : rows) {
    const Json& found = row->captions.at("tuning");
    const GradientRule& rule = row->process.rule;
    records.emplace_back(Json{{"name", row->name}}).update(found);
    lines.push_back({row->name, fmt::format("{}", rule.scale),
                     rule.suppression > 0 ? fmt::format("{}", rule.suppression) : "-",
                     to_text(found.at("samples")), to_text(found.at("grid_samples")),
                     row->tuned == Tuned::kNo       ? "misses the constraints"
                     : row->tuned == Tuned::kOnEdge ? "on the edge of its search"
                                                    : ""});
  }
  job.output =
      options.run.json ? to_text({{"rows", records}, {"experiment", path}}, 2) + "\n" : format_columns(lines);
  job.say(fmt::format("The tuned experiment is {}, and the trials are in {}", path.string(),
                      opened.store.tuning().root().string()));
}

int start(const RunOptions& options, const std::function<void(Job&)>& work) {
  catch_stop_signals();
  if (options.time_limit > 0) stop_after(options.time_limit);
  return run_job(options.job, [&] { require_present(load_experiment(options.experiment).inputs()); }, work);
}

}  // namespace

int run_command(const RunOptions& options) {
  return start(options, [&](Job& job) { run(job, options); });
}

int tune_command(const TuneOptions& options) {
  return start(options.run, [&](Job& job) { tune(job, options); });
}

}  // namespace ballast
