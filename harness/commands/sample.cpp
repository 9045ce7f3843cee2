#include <ATen/ops/cat.h>
#include <fmt/ranges.h>

#include "cluster/stop.h"
#include "formats/error.h"
#include "harness/commands/commands.h"
#include "harness/run/cost.h"
#include "harness/run/display.h"
#include "harness/run/grid.h"
#include "harness/run/image_set.h"
#include "harness/run/precision.h"
#include "harness/run/progress.h"
#include "harness/run/workshop.h"

namespace ballast {
namespace {

RowSettings only_row(ExperimentChoice choice) {
  choice.scored = false;
  const Experiment experiment = load_experiment(choice);
  std::vector<std::string> names;
  names.reserve(experiment.rows.size());
  for (const auto& row : experiment.rows) names.push_back(row.name);
  if (names.size() > 1) throw InputError("name one row with --only: {}", fmt::join(names, ", "));
  const RowSettings& row = experiment.rows[0];
  if (!row.not_run.empty()) throw InputError("row {} cannot be sampled: {}", row.name, row.not_run);
  check_inputs(experiment);
  return row;
}

void sample(Job& job, const SampleOptions& options) {
  const RowSettings row = only_row(options.experiment);
  for (const int64_t label : options.labels) {
    if (label >= row.labelling.classes)
      throw InputError("--labels has {}, but the row has {} classes", label, row.labelling.classes);
  }
  const bool as_sheet = options.output.extension() == ".png" || options.output.extension() == ".PNG";
  if (!as_sheet) require_empty_folder(options.output, ".png");
  if (row.tuned == Tuned::kNo || row.tuned == Tuned::kFirst) job.say("note: this row's scale is a guess");

  const auto precision = precision_on(job.device(), row);
  PlannedRow planned{row,
                     {{"weights", Json::object()}},
                     row.batch > 0 ? row.batch : default_batch(row, job.binding, precision),
                     precision};
  Networks networks(job.device());
  planned.batch = std::min(planned.batch, options.count);
  planned.batch = networks.fitting_batch(planned);
  Tensors parts;
  std::atomic<int64_t> done = 0;
  const Progress progress("sampling", "samples", [&] { return Progress::Count{done, options.count}; });
  while (done < options.count) {
    const Batch batch = make_batch(options.first + done, std::min(planned.batch, options.count - done),
                                   row.labelling, row.process.seed);
    for (int64_t i = 0; i < batch.size() && !options.labels.empty(); ++i)
      batch.labels[i] = options.labels[(done + i) % options.labels.size()];
    const auto [images, redone] = networks.sample(planned, batch);
    if (!redone.empty())
      job.say(fmt::format("note: samples {} overflowed, and were made in float32", fmt::join(redone, ", ")));
    parts.push_back(images.cpu());
    done += batch.size();
  }
  ImagesInMemory images(at::cat(parts));
  if (as_sheet) {
    write_grid(options.output, images, true);
  } else {
    write_pngs(options.output, images);
  }
  job.output = options.output.string() + "\n";
}

}  // namespace

int sample_command(const SampleOptions& options) {
  JobOptions one_rank = options.job;
  one_rank.ranks = 1;
  return run_job(one_rank, [] {}, [&](Job& job) { sample(job, options); });
}

}  // namespace ballast
