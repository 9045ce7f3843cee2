#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "cluster/gpu.h"
#include "harness/commands/commands.h"
#include "harness/common/json_changes.h"
#include "harness/run/cost.h"
#include "harness/run/display.h"
#include "harness/run/measures.h"
#include "harness/store/series.h"
#include "harness/tune/tuner.h"

namespace ballast {
namespace {

/// The settings in which two rows differ, as dotted keys.
std::string describe_change(const Json& before, const Json& after) {
  std::set<std::string> keys;
  for_each_change(before, after, [&](const std::string& key, const Json&, const Json&) {
    keys.insert(key.ends_with("_sha256") ? key.substr(0, key.rfind('_')) : key);
  });
  return fmt::format("{}", fmt::join(keys, ", "));
}

/// Adds "done", "reason" and, where earlier samples tell it, "seconds_per_sample".
void compare_with_store(Json& record, const Store& store, const Json& earlier, const ResumeOptions& resume) {
  const Series images(store.images(record["id"]));
  const int64_t samples = record["samples"], done = resume.fresh ? 0 : images.count_below(samples);
  record["done"] = done;
  const auto before =
      std::ranges::find(earlier, record["name"], [](const Json& row) { return row.at("name"); });
  const bool ran = before != earlier.end() && before->contains("settings"),
             same = ran && before->at("id") == record["id"];
  if (done == 0) {
    record["reason"] = resume.fresh ? "starts afresh"
                       : ran && !same
                           ? "changed: " + describe_change(before->at("settings"), record["settings"])
                           : "new";
    return;
  }
  try {
    record["seconds_per_sample"] = images.column("seconds", samples).mean().item<double>();
  } catch (const Vanished&) {  // NOLINT(bugprone-empty-catch): a job is merging; the estimate will do.
  }
  if (!resume.accept_code && made_by_other_code(store, record["id"])) {
    record["reason"] = "made by other sampling code: needs --fresh or --accept-code-change";
  } else if (done < samples) {
    record["reason"] = same && before->at("samples") < samples ? "extends" : "continues";
  } else if (record.contains("reference") &&
             Series(store.activations(record)).count_below(samples) < samples) {
    record["reason"] = "sampled; to be extracted and scored";
  } else {
    const bool scored = same && before->contains("metrics") &&
                        (!record.contains("reference") || before->at("reference") == record["reference"]) &&
                        before->at("samples") == samples;
    record["reason"] = scored ? "done" : "sampled; to be scored";
  }
}

Binding expected_binding(const RunOptions& options) {
  const bool gpu = options.job.device != DeviceChoice::kCpu && visible_gpus() > 0;
  return {.device = gpu ? at::kCUDA : at::kCPU, .memory = int64_t{80} << 30};
}

Json plan_row(const RowSettings& row, const Store& store, const Json& earlier, const RunOptions& options) {
  Json record{{"name", row.name},
              {"samples", row.samples},
              {"tuned", row.is_tuned()},
              {"done", 0},
              {"reason", "new"}};
  record.update(row.captions);
  if (!row.not_run.empty()) {
    record.update(
        {{"not_run", row.not_run}, {"reason", "not run"}, {"left", 0}, {"bytes", 0}, {"gpu_hours", 0}});
    return record;
  }
  record["settings"] = row.sampling;
  record.update(describe_scoring(row.scoring));
  const bool identifiable = std::ranges::all_of(row.inputs(), [&](const InputFile& file) {
    return file.is_present() || (file.path == row.scoring.reference.path && !has_measures(row));
  });
  if (store.exists() && identifiable) {
    record = identify_row(row, store, expected_binding(options), options.resume);
    compare_with_store(record, store, earlier, options.resume);
    // A new row's batch and precision depend on the device that will run it.
    if (record["done"] == 0) record.erase("batch");
  } else if (store.exists()) {
    record["reason"] = "unknown without its weights";
  }
  int64_t left = row.samples - record["done"].get<int64_t>();
  if (row.tuned == Tuned::kFirst) {
    left += tuning_samples(row);
    record["reason"] = "tunes first";
  }
  record["left"] = left;
  record["bytes"] = left * bytes_per_sample(row);
  record["gpu_hours"] =
      static_cast<double>(left) * record.value("seconds_per_sample", estimated_gpu_seconds(row)) / 3600;
  return record;
}

std::string describe_bytes(double bytes) {
  return bytes < 1e9 ? fmt::format("{:.1f} MB", bytes / 1e6) : fmt::format("{:.1f} GB", bytes / 1e9);
}

}  // namespace

int dry_run_command(const RunOptions& options) {
  const Experiment experiment = load_experiment(options.experiment);
  const Store store(options.out_for(experiment));
  const Json earlier = store.records();
  Json rows = Json::array(), missing = Json::array();
  std::vector<std::vector<std::string>> lines{{"row", "samples", "done", "left", "GPU hours", "disk", "why"}};
  std::vector<std::string> untuned;
  double hours = 0, bytes = 0, largest = 0;
  std::string not_run;
  for (RowSettings row : experiment.rows) {
    if (row.tuned == Tuned::kFirst && row.not_run.empty() && !options.resume.fresh)
      recall_tuning(row, store, expected_binding(options));
    const Json record = plan_row(row, store, earlier, options);
    if (!row.not_run.empty()) not_run += fmt::format("{} is not run: {}\n", row.name, row.not_run);
    rows.push_back(record);
    lines.push_back({row.name, to_text(record["samples"]), to_text(record["done"]), to_text(record["left"]),
                     fmt::format("{:.2f}", record["gpu_hours"].get<double>()),
                     describe_bytes(record["bytes"]), record["reason"]});
    if (!row.is_tuned()) untuned.push_back(row.name);
    hours += record["gpu_hours"].get<double>();
    bytes += record["bytes"].get<double>();
    if (record["left"] > 0) largest += static_cast<double>(row.samples * bytes_per_sample(row));
  }
  std::string text = format_columns(lines);
  text += fmt::format(
      "\nAbout {:.2f} GPU hours are left: at each row's own rate so far, or else as estimated for an H100.\n"
      "{} needs {} more, and up to {} beyond that while rows are merged.\n",
      hours, store.root().string(), describe_bytes(bytes), describe_bytes(largest));
  for (const auto& note : experiment.notes) text += "note: " + note + "\n";
  text += not_run;
  if (!untuned.empty()) text += fmt::format("untuned scales: {}\n", fmt::join(untuned, ", "));
  for (const auto& input : experiment.inputs()) {
    if (input.is_present()) continue;
    missing.push_back(input.path);
    text += input.describe_absence() + "\n";
  }
  print(options.json ? to_text({{"rows", rows},
                                {"missing", missing},
                                {"untuned", untuned},
                                {"gpu_hours", hours},
                                {"bytes", bytes}},
                               2) +
                           "\n"
                     : text);
  return kDone;
}

}  // namespace ballast
