#include "harness/run/runner.h"

#include <fmt/format.h>

#include "cluster/stop.h"
#include "harness/run/activations.h"
#include "harness/run/grid.h"
#include "harness/run/measures.h"
#include "harness/run/sweep.h"
#include "harness/run/trace.h"

namespace ballast {
namespace {

/// Adds what the row cost, and what made its samples.
void add_history(Json& record, const PlannedRow& row) {
  Series images(row.images);
  record["device_seconds"] = images.column("seconds", row.settings.samples).sum(at::kDouble).item<double>();
  for (const auto& origin : images.origins()) record["sampled_by"].push_back(Json::parse(origin));
  const int64_t redone = Series(row.redone).count_below(row.settings.samples);
  record["redone"] = redone;
  if (redone == 0) return;
  record["notes"].push_back(
      fmt::format("{} of the {} samples of {} overflowed in {}, and were made in float32", redone,
                  row.settings.samples, row.settings.name, record.value("precision", "")));
}

}  // namespace

void Runner::prepare(const std::vector<RowSettings>& rows) {
  for (const auto& row : rows) {
    if (row.scoring.has_reference()) yardsticks_[row.scoring];
  }
}

/// A row keeps the batch that it begins with, so that of a new one must fit every rank's GPU.
void Runner::settle_batches(const std::vector<PlannedRow>& rows, const Store& store,
                            const ResumeOptions& resume, Json& records) {
  const Json begun = Json::parse(job_.world.from_leader([&] {
    Json flags = Json::array();
    for (const auto& row : rows) flags.push_back(!resume.fresh && has_samples(store, row.record.at("id")));
    return flags.dump();
  }));
  Json own = Json::array();
  for (const auto& row : rows)
    own.push_back(begun[own.size()] == true ? row.batch : networks_.fitting_batch(row));
  for (const auto& text : job_.world.from_all(own.dump())) {
    for (size_t i = 0; const Json& batch : Json::parse(text)) {
      Json& least = records[i++]["batch"];
      least = std::min(least, batch);
    }
  }
  for (size_t i = 0; const auto& row : rows) {
    const int64_t batch = records[i++]["batch"];
    if (batch < row.batch) {
      job_.say(fmt::format("note: {} takes a batch of {}, since {} does not fit the GPU", row.settings.name,
                           batch, row.batch));
    } else if (row.settings.batch != 0 && row.settings.batch != batch) {
      job_.say(fmt::format("note: {} continues with its recorded batch of {}; --fresh starts it again",
                           row.settings.name, batch));
    }
  }
}

void Runner::trace(const std::vector<PlannedRow>& rows, const Store& store, Json& records) {
  for (size_t i = 0; i < rows.size(); ++i) {
    const RowSettings& row = rows[i].settings;
    if (row.traced == 0 || records[i].contains("error")) continue;
    const auto path =
        store.row_folder(records[i]["id"]) / fmt::format("trace-{}.h5", std::min(row.traced, row.samples));
    records[i]["trace"] = path.lexically_relative(store.root());
    if (!job_.share().owns(static_cast<int64_t>(i)) || std::filesystem::exists(path)) continue;
    write_trace(path, networks_.models, rows[i]);
  }
}

void Runner::score(const PlannedRow& row, const Store& store, Json& record) {
  carry_on();
  const RowSettings& settings = row.settings;
  configure_arithmetic(settings.deterministic);
  Scores scores;
  if (settings.scoring.has_reference()) {
    scores = yardsticks_[settings.scoring].score({load_activations(job_, row.activations, settings.samples)},
                                                 labels_of(record, settings.samples), record);
  }
  if (!has_measures(settings) && !job_.world.leads()) return;
  const auto images = open_row(store, record).images;
  if (has_measures(settings)) add_measures(job_, networks_.models, settings, *images, scores, record);
  if (!job_.world.leads()) return;
  add_history(record, row);
  store.write_result(record, scores);
  write_grid(store.grid(settings.name), *images);
}

Json Runner::complete(const std::vector<RowSettings>& rows, const Store& store, const ResumeOptions& resume) {
  Json records = Json::parse(
      job_.world.from_leader([&] { return to_text(identify_rows(rows, store, job_.binding, resume)); }));
  settle_batches(planned_rows(rows, records, store), store, resume, records);
  const auto planned = planned_rows(rows, records, store);
  job_.world.from_leader([&] {
    enter_rows(planned, store, resume);
    return "";
  });

  Sweep sweep(job_, store, networks_, commit_seconds_, publish_);
  sweep.complete(planned);
  for (size_t i = 0; i < planned.size(); ++i) {
    if (const auto failure = sweep.failure(planned[i]); !failure.empty()) records[i]["error"] = failure;
  }
  trace(planned, store, records);
  networks_.models.unload();

  for (size_t i = 0; i < planned.size(); ++i) {
    if (!records[i].contains("error")) score(planned[i], store, records[i]);
  }
  return Json::parse(job_.world.from_leader([&] {
    store.update_records(records);
    return to_text(records);
  }));
}

}  // namespace ballast
