#include "harness/commands/opened.h"

#include <algorithm>

#include "cluster/stop.h"
#include "harness/run/cost.h"
#include "harness/tune/tuner.h"

namespace ballast {
namespace {

/// Gives each row its place in the store before it has an id. One that cannot be run keeps any result that
/// it has there, such as another method's scores. A `fresh` start sets the others' samples aside
/// now, since tuning may be interrupted.
void announce(const std::vector<RowSettings>& rows, const Store& store, bool fresh) {
  auto earlier = records_by_name(store);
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

/// Counts the guides of an unguided row too, so that --only does not change the answer.
bool has_small_networks(const RowSettings& row) {
  if (!row.not_run.empty()) return true;
  const auto small = [&](const std::optional<NetworkSettings>& network) {
    return !network || is_small(*network, row.image_shape[1]);
  };
  return small(row.denoiser) && small(row.decoder) &&
         std::ranges::all_of(row.guides, small, &GuideSettings::network);
}

}  // namespace

Opened::Opened(Job& job, const RunOptions& options)
    : experiment(load_experiment(options.experiment)),
      store(options.out_for(experiment)),
      runner(job, options.commit_seconds, [this](const Json& progress) { owner_->publish(progress); }),
      job_(job),
      resume_(options.resume) {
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

std::vector<RowSettings> Opened::runnable() const {
  std::vector<RowSettings> rows;
  std::ranges::copy_if(experiment.rows, std::back_inserter(rows),
                       [](const auto& row) { return row.not_run.empty(); });
  return rows;
}

std::vector<RowSettings*> Opened::guided_rows(const std::function<bool(Tuned)>& wanted) {
  std::vector<RowSettings*> rows;
  for (auto& row : experiment.rows) {
    if (row.not_run.empty() && row.guidance != Guidance::kNone && wanted(row.tuned)) rows.push_back(&row);
  }
  return rows;
}

void Opened::tune_first() {
  const auto untuned = guided_rows([](Tuned tuned) { return tuned == Tuned::kFirst; });
  const bool all_run = std::ranges::all_of(experiment.rows, &std::string::empty, &RowSettings::not_run);
  if (job_.world.leads() && (!untuned.empty() || !all_run))
    announce(experiment.rows, store, resume_.fresh && !untuned.empty());
  tune_rows(job_, runner, store, untuned, resume_);
}

std::map<std::string, Json> records_by_name(const Store& store) {
  std::map<std::string, Json> records;
  for (const Json& record : store.records()) records[record.at("name")] = record;
  return records;
}

int with_opened(const RunOptions& options, const std::function<void(Job&, Opened&)>& work) {
  catch_stop_signals();
  if (options.time_limit > 0) stop_after(options.time_limit);
  // The job's size has no say: threads change the rounding, and a longer run must extend a shorter one.
  const auto most_ranks = [&] {
    return std::ranges::all_of(load_experiment(options.experiment).rows, has_small_networks) ? usable_cores()
                                                                                             : 1;
  };
  return run_job(
      spread_over_cores(options.job, most_ranks),
      [&] { require_present(load_experiment(options.experiment).inputs()); },
      [&](Job& job) {
        Opened opened(job, options);
        work(job, opened);
      });
}

}  // namespace ballast
