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
}

}  // namespace

void Runner::prepare(const std::vector<RowSettings>& rows) {
  for (const auto& row : rows) {
    if (row.scoring.has_reference()) yardsticks_[row.scoring];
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
    configure_arithmetic(row.deterministic);
    write_trace(path, networks_.models, rows[i]);
  }
}

void Runner::score(const PlannedRow& row, const Store& store, Json& record) {
  carry_on();
  const RowSettings& settings = row.settings;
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
      job_.world.from_leader([&] { return to_text(enter_rows(rows, store, job_.binding, resume)); }));
  const auto planned = planned_rows(rows, records, store);
  for (const auto& row : planned) {
    if (row.settings.batch == 0 || row.settings.batch == row.batch) continue;
    job_.say(fmt::format("note: {} continues with its recorded batch of {}; --fresh starts it again",
                         row.settings.name, row.batch));
  }

  Sweep sweep(job_, store, networks_, commit_seconds_, publish_);
  sweep.complete(planned);
  for (size_t i = 0; i < planned.size(); ++i) {
    if (const auto failure = sweep.failure(planned[i]); !failure.empty()) records[i]["error"] = failure;
  }
  trace(planned, store, records);
  networks_.models.unload();
  configure_arithmetic(false);

  for (size_t i = 0; i < planned.size(); ++i) {
    if (!records[i].contains("error")) score(planned[i], store, records[i]);
  }
  return Json::parse(job_.world.from_leader([&] {
    store.update_records(records);
    return to_text(records);
  }));
}

}  // namespace ballast
