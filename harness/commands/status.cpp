#include <fmt/format.h>

#include "formats/error.h"
#include "harness/commands/commands.h"
#include "harness/run/activations.h"
#include "harness/run/display.h"
#include "harness/run/progress.h"
#include "harness/run/scoring.h"
#include "harness/run/workshop.h"
#include "harness/store/owner.h"
#include "harness/store/series.h"

namespace ballast {
namespace {

/// Enough to tell rows apart, and few enough to score on a login node.
constexpr int64_t kMostInterimSamples = 5'000;

bool is_pending(const Json& record) {
  return !record.contains("metrics") && !record.contains("error") && !record.contains("not_run");
}

int64_t stored_samples(const Store& store, const Json& record) {
  if (!record.contains("id")) return 0;
  const int64_t samples = record.at("samples");
  return record.contains("source") ? samples : Series(store.images(record.at("id"))).count_below(samples);
}

/// Scores the unfinished rows on the same first samples, so that they can be compared with each other.
Json interim_scores(const Store& store, Json& records) {
  int64_t samples = kMostInterimSamples;
  std::vector<Json*> scorable;
  for (Json& record : records) {
    const int64_t ready =
        is_pending(record) && record.contains("id")
            ? std::min<int64_t>(Series(store.activations(record)).first_absent(), record.at("samples"))
            : 0;
    if (ready < 2) continue;
    samples = std::min(samples, ready);
    scorable.push_back(&record);
  }
  // On the CPU, since the running job needs all of its GPUs' memory.
  World alone;
  Job job(alone, {.device = DeviceChoice::kCpu});
  Networks networks(at::kCPU);
  Yardsticks yardsticks(job, networks);
  Json scored = Json::array();
  for (Json* record : scorable) try {
      Json interim = *record;
      interim["samples"] = samples;
      const Population population{load_activations(job, store.activations(interim), samples)};
      add_scores(interim,
                 yardsticks[scoring_of(interim)].score(population, labels_of(interim, samples), interim));
      (*record)["interim"] = {{"samples", samples}, {"metrics", interim["metrics"]}};
      scored.push_back(interim);
    } catch (const std::runtime_error& error) {
      job.say(fmt::format("no interim metrics for {}: {}", to_text(record->at("name")), error.what()));
    }
  return scored;
}

std::string describe_job(const Json& owner) {
  if (owner.is_null()) return "No job is running.\n";
  std::string text =
      fmt::format("Running as process {} on host {}", owner.value("pid", 0), owner.value("host", ""));
  if (const Json progress = owner.value("progress", Json::object()); progress.contains("per_second")) {
    text += fmt::format(": {} {:.3g} samples/s, {} left", progress.value("doing", ""),
                        progress.value("per_second", 0.0),
                        describe_duration(progress.value("seconds_left", 0.0)));
  }
  return text + ".\n";
}

}  // namespace

int status_command(const StatusOptions& options) {
  const Store store = Store(options.run).tuning().exists() ? Store(options.run) : Store::open(options.run);
  Json records = store.records();
  std::vector<std::vector<std::string>> lines{{"row", "done", "samples", "state"}};
  int64_t total = 0;
  for (Json& record : records) {
    const int64_t samples = record.at("samples");
    const int64_t done = stored_samples(store, record);
    total += done;
    record["done"] = done;
    record["state"] = record.contains("error")     ? "failed"
                      : record.contains("not_run") ? "not run"
                      : !record.contains("id")     ? "awaits tuning"
                      : done < samples             ? "partial"
                      : is_pending(record)         ? "sampled"
                                                   : "done";
    lines.push_back({record["name"], to_text(done), to_text(samples),
                     record["state"].get<std::string>() + (record.contains("error") ? ": " : "") +
                         record.value("error", "")});
  }
  int64_t trials = 0;
  for (const Json& record : store.tuning().records()) trials += stored_samples(store.tuning(), record);
  if (options.count || options.pending) {
    print(fmt::format("{}\n", options.count ? total + trials : std::ranges::count_if(records, is_pending)));
    return kDone;
  }
  const Json owner = Owner::find(store);
  if (!options.json) {
    const std::string finished = format_tables(records);
    print(format_columns(lines) + "\n" +
          (trials > 0 ? fmt::format("Tuning has drawn {} samples.\n", trials) : "") + describe_job(owner) +
          (finished.empty() ? "" : "\n" + finished));
  }
  const Json interim = options.metrics ? interim_scores(store, records) : Json::array();
  if (options.json) {
    print(to_text({{"running", !owner.is_null()},
                   {"progress", owner.is_null() ? Json() : owner.value("progress", Json())},
                   {"rows", records}},
                  2) +
          "\n");
  } else if (!interim.empty()) {
    print("\nInterim: " + format_tables(interim));
  }
  return kDone;
}

}  // namespace ballast
