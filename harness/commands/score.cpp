#include <fmt/format.h>

#include <cmath>
#include <optional>

#include "cluster/launch.h"
#include "cluster/stop.h"
#include "formats/error.h"
#include "harness/commands/commands.h"
#include "harness/experiment/names.h"
#include "harness/run/activations.h"
#include "harness/run/display.h"
#include "harness/run/scoring.h"
#include "harness/store/owner.h"

namespace ballast {
namespace {

/// The ADM evaluator's lines, in its order.
const std::vector<std::pair<std::string, std::string>> kAdmLines{{"inception_score", "Inception Score"},
                                                                 {"fid", "FID"},
                                                                 {"sfid", "sFID"},
                                                                 {"precision", "Precision"},
                                                                 {"recall", "Recall"}};

struct Request {
  InputFile samples;
  ScoringSettings scoring;
  bool as_evaluator = false;
};

Request read_request(const ScoreCommandOptions& options) {
  const bool as_evaluator = options.paths.size() == 2;
  if (as_evaluator == !options.reference.empty()) {
    throw InputError(
        "give either 'score SAMPLES --reference REFERENCE', or 'score REFERENCE SAMPLES' as for the ADM "
        "evaluator");
  }
  const auto find = [](const std::string& typed, const std::string& row) {
    return find_images(typed, resolve_path(typed + row, {}), "");
  };
  const std::string protocol = !options.protocol.empty() ? options.protocol : as_evaluator ? "adm" : "exact";
  return {find(options.paths.back(), options.only.empty() ? "" : ":" + options.only),
          {options.extractor.find(), find(as_evaluator ? options.paths[0] : options.reference, ""),
           value_of(protocol, kProtocols)},
          as_evaluator};
}

/// Two sets of statistics need no network.
bool needs_extractor(const Request& request) {
  require_present({request.samples, request.scoring.reference});
  bool needed = false;
  for (const auto& path : {request.samples.path, request.scoring.reference.path}) {
    const int64_t count = open_image_set(path).images->size();
    if (count == 1) throw InputError("{} holds 1 image, and a score needs at least 2", path.string());
    needed = needed || count > 0;
  }
  if (needed) require_present({request.scoring.extractor.weights});
  return needed;
}

/// Makes an ordinary row of a scored set. Its images stay where they are.
void save_row(Job& job, const Store& store, const ImageSet& set, const Population& population,
              const Scores& scores, Json& record) {
  if (population.activations.pool.defined())
    save_activations(store.activations(record), population.activations, to_text(job.origin()));
  store.write_result(record, scores);
  store.update_records(Json::array({record}));
  write_grid(store.grid(record.at("name")), *set.images);
}

/// The record is whole on rank 0.
Json score(Job& job, const Request& request, const ScoreCommandOptions& options) {
  const auto& extractor_settings = request.scoring.extractor;
  const auto extractor =
      needs_extractor(request)
          ? load_extractor(extractor_settings.kind, extractor_settings.weights.path, job.device())
          : nullptr;
  const ImageSet set = open_image_set(request.samples.path);

  const Store store(options.out);
  std::optional<Owner> owner;
  const auto typed =
      request.samples.path.has_filename() ? request.samples.path : request.samples.path.parent_path();
  const std::string name = !options.name.empty()   ? options.name
                           : !options.only.empty() ? options.only
                                                   : typed.stem().string();
  if (!options.out.empty() && job.world.leads()) {
    for (const Json& row : store.records()) {
      if (row.at("name") != Json(name) || row.contains("source")) continue;
      throw InputError("{} has a sampled row named '{}'; give another --name", options.out.string(), name);
    }
    owner.emplace(store);
  }

  Yardstick yardstick(job, request.scoring, extractor.get(), {.fid_infinity = options.fid_infinity});
  std::vector<std::string> notes;
  const Population population = yardstick.measure(set, notes);

  Json record{{"name", name}, {"samples", set.images->size()}, {"source", set.path}, {"notes", notes}};
  const Scores scores = yardstick.score(population, set.images->labels(), record);
  if (!owner) {
    add_scores(record, scores);
    return record;
  }
  record["source_sha256"] = set.digest();
  record["id"] = short_hash({record["source_sha256"]});
  record["activations"] = extractor ? extractor_key(extractor_settings) : "none";
  save_row(job, store, set, population, scores, record);
  return record;
}

std::string describe(const Job& job, const Json& record, bool as_evaluator) {
  const Json& metrics = record.at("metrics");
  std::vector<std::vector<std::string>> lines;
  for (const auto& [metric, estimate] : metrics.items())
    lines.push_back({metric, format_estimate(metric, estimate)});
  std::string text = describe_protocol(record) + "\n\n" + format_columns(lines);
  for (const Json& note : record.at("notes")) text += "note: " + note.get<std::string>() + "\n";
  if (!as_evaluator) return text;
  job.say(std::exchange(text, ""));
  for (const auto& [metric, label] : kAdmLines) {
    text += fmt::format("{}: {}\n", label,
                        metrics.contains(metric) ? to_text(metrics.at(metric).at("value")) : "nan");
  }
  return text;
}

}  // namespace

int score_command(const ScoreCommandOptions& options) {
  return run_job(
      options.job, [&] { needs_extractor(read_request(options)); },
      [&](Job& job) {
        const Request request = read_request(options);
        const Json record = score(job, request, options);
        job.output = options.json ? to_text(record, 2) + "\n" : describe(job, record, request.as_evaluator);
      });
}

int check_published_command(const JobOptions& options) {
  // ADM's evaluations/README.md. Two runs of that suite differ by up to 3e-4 in recall, and float32 ports of
  // its network by 0.002 in FID; distances in float32 rather than fp16 move recall by 0.002.
  const std::vector<std::tuple<std::string, double, double>> published{{"inception_score", 141.4767, 0.15},
                                                                       {"fid", 2.973289, 0.005},
                                                                       {"sfid", 5.094564, 0.005},
                                                                       {"precision", 0.78138, 0.001},
                                                                       {"recall", 0.5929, 0.001}};
  const ScoreCommandOptions asked{.paths = {"imagenet128", "adm128_samples"}};
  const Request request = read_request(asked);
  catch_stop_signals();
  if (launched_ranks() == 0) {
    for (const auto& file : {request.scoring.extractor.weights, request.scoring.reference, request.samples})
      fetch(file);
  }
  return run_job(
      options, [] {},
      [&](Job& job) {
        const Json record = score(job, request, asked);
        if (!job.world.leads()) return;
        std::vector<std::vector<std::string>> lines{{"metric", "Ballast", "published", "allowed", ""}};
        bool all_match = true;
        for (const auto& [metric, value, allowed] : published) {
          const double own = record.at("metrics").value(metric, Json::object()).value("value", std::nan(""));
          const bool matches = std::abs(own - value) <= allowed;
          all_match = all_match && matches;
          lines.push_back({metric, fmt::format("{:.5f}", own), fmt::format("{}", value),
                           fmt::format("{}", allowed), matches ? "matches" : "DIFFERS"});
        }
        job.output = format_columns(lines);
        if (!all_match) throw std::runtime_error("Ballast does not match the ADM suite's published figures");
        job.output += "Ballast matches the ADM suite's published figures.\n";
      });
}

}  // namespace ballast
