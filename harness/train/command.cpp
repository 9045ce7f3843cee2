#include "harness/train/command.h"

#include <fmt/ranges.h>

#include <atomic>
#include <optional>

#include "cluster/launch.h"
#include "cluster/stop.h"
#include "formats/checkpoint_writer.h"
#include "formats/digest.h"
#include "formats/error.h"
#include "harness/common/ticker.h"
#include "harness/experiment/names.h"
#include "harness/run/cost.h"
#include "harness/run/display.h"
#include "harness/run/progress.h"
#include "harness/store/owner.h"
#include "harness/train/chance.h"
#include "harness/train/folder.h"
#include "harness/train/summary.h"

namespace ballast {
namespace {

namespace fs = std::filesystem;

TrainingFolder folder_for(const TrainOptions& options, const Recipe& recipe) {
  return TrainingFolder(options.out.empty() ? "runs" / fs::path(recipe.name) : options.out);
}

Recipe load_complete_recipe(const TrainOptions& options) {
  Recipe recipe = load_recipe(options.recipe, options.overrides);
  if (const auto missing = recipe.missing_inputs(); !missing.empty())
    throw InputError("{}", fmt::join(missing, "\n"));
  return recipe;
}

/// The steps over which a reported loss is averaged.
int64_t report_window(const Recipe& recipe) {
  return std::clamp<int64_t>(recipe.optimizer.steps / 20, 1, 1000);
}

/// The recipe's record, joined to what the folder has `saved`. Refuses to mix two runs.
Json plan(const Recipe& recipe, const Dataset* data, const TrainingFolder& folder, const Json& saved,
          at::Device device) {
  Json record = describe_plan(recipe, data);
  Json& settings = record["settings"];
  settings["precision"] = recipe.precision != at::ScalarType::Undefined
                              ? Json(name_of(recipe.precision, kPrecisions))
                          : !saved.is_null() ? saved.at("settings").at("precision")
                                             : Json(device.is_cuda() ? "fp16" : "float32");
  if (recipe.starts_from_weights && fs::exists(recipe.network.weights.path))
    settings[recipe.network.section()]["weights"] = sha256_of_file(recipe.network.weights.path);
  folder.check_continues(saved, record);
  record["sittings"] = saved.is_null() ? Json::array() : saved.at("sittings");
  if (!saved.is_null()) record["steps_done"] = saved.at("steps_done");
  return record;
}

int dry_run(const TrainOptions& options) {
  const Recipe recipe = load_recipe(options.recipe, options.overrides);
  const TrainingFolder folder = folder_for(options, recipe);
  std::optional<Dataset> data;
  if (recipe.data && fs::exists(*recipe.data)) data.emplace(*recipe.data, recipe);
  Json record = plan(recipe, data ? &*data : nullptr, folder, folder.record(), at::kCPU);
  if (recipe.precision == at::ScalarType::Undefined && record["steps_done"] == 0)
    record["settings"]["precision"] = "auto";
  record["weights"] = fs::absolute(folder.weights()).string();
  record["missing"] = recipe.missing_inputs();
  std::string text =
      fmt::format("{}\nThe weights go to {}\n", format_plan(record), folder.weights().string());
  for (const auto& line : recipe.missing_inputs()) text += fmt::format("missing: {}\n", line);
  print(options.json ? to_text(record, 2) + "\n" : text);
  return kDone;
}

/// On rank 0, once it owns the folder.
Json enter(const Job& job, const Recipe& recipe, const Dataset& data, const TrainOptions& options) {
  const TrainingFolder folder = folder_for(options, recipe);
  const Json saved = folder.record();
  Json record = plan(recipe, &data, folder, saved, job.device());
  record["data"]["sha256"] = data.digest();
  if (!saved.is_null() && saved.at("data").at("sha256") != record["data"]["sha256"] &&
      !options.accept_data_change) {
    throw InputError(
        "{} was trained on other images or labels (then {}). Choose another --out, or go on with "
        "--accept-data-change",
        folder.root().string(), saved.at("data").at("path").get<std::string>());
  }
  folder.prepare(saved, recipe.optimizer.steps);
  return record;
}

/// Makes the remaining steps. Rank 0 saves by the clock, and however they end.
void train(Job& job, const Recipe& recipe, Trainer& trainer, Json& record, const TrainOptions& options) {
  const int64_t steps = recipe.optimizer.steps, window = report_window(recipe);
  Json& sitting = record["sittings"].emplace_back(job.provenance());
  sitting.update({{"first_step", trainer.steps_done()}, {"data_sha256", record["data"]["sha256"]}});
  const Stopwatch watch;
  double last_save = 0;
  const auto save = [&] {
    if (record["steps_done"] == trainer.steps_done()) return;
    record["steps_done"] = trainer.steps_done();
    sitting.update({{"microbatch", trainer.microbatch()}, {"seconds", watch.seconds()}});
    if (!job.world.leads()) return;
    // Gigabytes may take longer to write than the watchdog allows.
    const auto writing = every(1, pulse);
    folder_for(options, recipe).save(trainer, record);
    last_save = watch.seconds();
  };

  std::atomic<int64_t> done = trainer.steps_done();
  std::optional<Progress> progress;
  if (job.world.leads()) progress.emplace("training", "steps", [&] { return Progress::Count{done, steps}; });
  while (done < steps) {
    try {
      trainer.step();
    } catch (const std::exception&) {
      save();
      throw;
    }
    if (++done % window == 0) {
      job.say(fmt::format("{}step {}: {}", on_terminal() ? "\r\033[K" : "", done.load(),
                          format_means(recent_means(trainer, window))));
    }
    if (watch.seconds() - last_save >= options.save_seconds || done == steps) save();
  }
}

void run(Job& job, const TrainOptions& options) {
  Recipe recipe = load_complete_recipe(options);
  const TrainingFolder folder = folder_for(options, recipe);
  const Dataset data(recipe.data.value_or(""), recipe);
  std::optional<Dataset> validation;
  if (recipe.validation) validation.emplace(*recipe.validation, recipe, &data);
  std::optional<Owner> owner;
  Json record = Json::parse(job.world.from_leader([&] {
    owner.emplace(Store(folder.root()));
    return to_text(enter(job, recipe, data, options));
  }));
  recipe.precision = value_of(record["settings"]["precision"].get<std::string>(), kPrecisions);
  for (const auto& line : job.world.from_all(job.describe_rank())) job.say(line);
  for (const auto& note : data.notes()) job.say("note: " + note);
  job.say(format_plan(record));

  configure_arithmetic(recipe.deterministic);
  Trainer trainer(job, recipe, data);
  if (record["steps_done"] > 0) {
    trainer.restore(read_checkpoint(folder.state()));
  } else {
    trainer.start_from(recipe.starts_from_weights ? read_fitting_checkpoint(recipe.network)
                                                  : initial_weights(recipe.layout(), recipe.seed));
  }
  if (trainer.microbatch() * (job.world.size() - 1) >= recipe.batch) {
    job.say(fmt::format(
        "note: a batch of {} in microbatches of {} leaves some ranks idle; give a smaller microbatch",
        recipe.batch, trainer.microbatch()));
  }
  if (trainer.steps_done() < recipe.optimizer.steps) train(job, recipe, trainer, record, options);

  if (job.world.leads()) write_checkpoint(folder.weights(), trainer.weights());
  record["weights"] = fs::absolute(folder.weights()).string();
  record["training"] = recent_means(trainer, report_window(recipe));
  if (validation) record["validation"] = validate(job, recipe, trainer.weights(), *validation);
  if (!job.world.leads()) return;
  folder.write_record(record);
  job.output = options.json ? to_text(record, 2) + "\n" : format_usage(recipe, record);
}

}  // namespace

int train_command(const TrainOptions& options) {
  if (options.dry_run) return dry_run(options);
  catch_stop_signals();
  if (options.time_limit > 0) stop_after(options.time_limit);
  const auto most_ranks = [&] {
    const Recipe recipe = load_complete_recipe(options);
    // Each rank may have to unpack the whole of a file.
    const fs::path data = recipe.data.value_or("");
    const bool small = is_small(recipe.network, recipe.network.config.image_size) &&
                       (!fs::is_regular_file(data) || fs::file_size(data) < (256 << 20));
    return small ? recipe.batch / choose_microbatch(recipe, at::kCPU, 1) : 1;
  };
  return run_job(
      spread_over_cores(options.job, most_ranks), [&] { load_complete_recipe(options); },
      [&](Job& job) { run(job, options); });
}

}  // namespace ballast
