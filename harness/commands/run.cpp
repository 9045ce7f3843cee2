#include <fmt/ranges.h>

#include <optional>

#include "cluster/stop.h"
#include "formats/error.h"
#include "harness/commands/commands.h"
#include "harness/run/activations.h"
#include "harness/run/display.h"
#include "harness/run/scoring.h"
#include "harness/run/sweep.h"
#include "harness/store/owner.h"

namespace ballast {
namespace {

/// Adds what the row cost, and what made its samples.
void add_history(Json& record, const PlannedRow& row) {
  Series images(row.images);
  record["device_seconds"] = images.column("seconds", row.settings.samples).sum(at::kDouble).item<double>();
  for (const auto& origin : images.origins()) record["sampled_by"].push_back(Json::parse(origin));
}

void run(Job& job, const RunOptions& options) {
  const Experiment experiment = load_experiment(options.experiment);
  const Store store(options.out_for(experiment));
  std::optional<Owner> owner;
  job.world.from_leader([&] {
    check_inputs(experiment);
    owner.emplace(store);
    return "";
  });
  for (const auto& line : job.world.from_all(job.describe_rank())) job.say(line);
  for (const auto& note : experiment.notes) job.say("note: " + note);

  // The references come first, so that a bad one shows before any sampling.
  Networks networks(job.device());
  Yardsticks yardsticks(job, networks);
  for (const auto& row : experiment.rows) yardsticks[row.scoring];

  Json records = Json::parse(job.world.from_leader(
      [&] { return to_text(enter_rows(experiment, store, job.binding, options.resume)); }));
  const auto rows = planned_rows(experiment, records, store);
  if (options.resume.fresh) job.say("note: if this run is interrupted, continue it without --fresh");
  for (const auto& row : rows) {
    if (row.settings.batch == 0 || row.settings.batch == row.batch) continue;
    job.say(fmt::format("note: {} continues with its recorded batch of {}; --fresh starts it again",
                        row.settings.name, row.batch));
  }
  Sweep sweep(job, store, networks, options.commit_seconds,
              [&](const Json& progress) { owner->publish(progress); });
  sweep.complete(rows);
  networks.unload();
  configure_arithmetic(false);

  std::vector<std::string> failures;
  for (size_t i = 0; i < rows.size(); ++i) {
    const PlannedRow& row = rows[i];
    Json& record = records[i];
    if (const auto failure = sweep.failure(row); !failure.empty()) {
      record["error"] = failure;
      failures.push_back(fmt::format("row {} failed: {}", row.settings.name, failure));
      continue;
    }
    carry_on();
    const int64_t samples = row.settings.samples;
    const Scores scores = yardsticks[row.settings.scoring].score(
        {load_activations(job, row.activations, samples)}, labels_of(record, samples), record);
    if (!job.world.leads()) continue;
    add_history(record, row);
    store.write_result(record, scores);
    write_grid(store.grid(row.settings.name), *open_row(store, record).images);
  }
  if (!job.world.leads()) return;
  store.update_records(records);
  job.output = options.json ? to_text({{"rows", records}}, 2) + "\n" : format_tables(records);
  job.say(fmt::format("The run is in {}, with pictures in {}", store.root().string(),
                      store.grid("x").parent_path().string()));
  if (!failures.empty()) throw std::runtime_error(fmt::format("{}", fmt::join(failures, "\n")));
}

}  // namespace

int run_command(const RunOptions& options) {
  catch_stop_signals();
  if (options.time_limit > 0) stop_after(options.time_limit);
  return run_job(
      options.job, [&] { require_present(load_experiment(options.experiment).inputs()); },
      [&](Job& job) { run(job, options); });
}

}  // namespace ballast
