#include <fmt/format.h>

#include <cmath>
#include <optional>

#include "cluster/launch.h"
#include "cluster/stop.h"
#include "formats/error.h"
#include "harness/commands/commands.h"
#include "harness/common/protocol.h"
#include "harness/experiment/names.h"
#include "harness/run/activations.h"
#include "harness/run/display.h"
#include "harness/run/grid.h"
#include "harness/run/measures.h"
#include "harness/run/pairs.h"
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
           value_of(protocol, kProtocols)}};
}

/// Two sets of statistics need no network.
bool needs_extractor(const Request& request, const ImageSet& samples) {
  const auto count = [](const ImageSet& set) {
    if (set.images->size() == 1)
      throw InputError("{} holds 1 image, and a score needs at least 2", set.path.string());
    return set.images->size();
  };
  const bool needed = count(samples) + count(open_image_set(request.scoring.reference.path)) > 0;
  if (needed) require_present({request.scoring.extractor.weights});
  return needed;
}

ImageSet open_samples(const Request& request) {
  require_present({request.samples, request.scoring.reference});
  return open_image_set(request.samples.path);
}

/// The row that a scored set becomes. With --out it is an ordinary one, whose images stay where they are.
class ScoredRow {
 public:
  ScoredRow(Job& job, const ScoreCommandOptions& options, const ImageSet& set)
      : job_(job), set_(set), store_(options.out) {
    const auto typed = set.path.has_filename() ? set.path : set.path.parent_path();
    const std::string name = !options.name.empty()   ? options.name
                             : !options.only.empty() ? options.only
                                                     : typed.stem().string();
    record = {
        {"name", name}, {"samples", set.images->size()}, {"source", set.path}, {"notes", Json::array()}};
    if (options.out.empty() || !job.world.leads()) return;
    for (const Json& row : store_.records()) {
      if (row.at("name") != Json(name)) continue;
      if (row.contains("settings"))
        throw InputError("{} has a sampled row named '{}'; give another --name", options.out.string(), name);
      for (const char* caption : {"table", "published"}) {
        if (row.contains(caption)) record[caption] = row.at(caption);
      }
    }
    owner_.emplace(store_);
  }

  Json record;

  /// The record is whole on rank 0. `key` names the activations, if there are any.
  Json finish(const Scores& scores, const Activations& activations, const std::function<std::string()>& key) {
    if (!owner_) {
      add_scores(record, scores);
      return record;
    }
    record["source_sha256"] = set_.digest();
    record["id"] = short_hash({record["source_sha256"]});
    record["activations"] = activations.pool.defined() ? key() : "none";
    if (activations.pool.defined())
      save_activations(store_.activations(record), activations, to_text(job_.origin()));
    store_.write_result(record, scores);
    store_.update_records(Json::array({record}));
    write_grid(store_.grid(record.at("name")), *set_.images);
    return record;
  }

 private:
  Job& job_;
  const ImageSet& set_;
  Store store_;
  std::optional<Owner> owner_;
};

Json score(Job& job, const Request& request, const ScoreCommandOptions& options) {
  const ImageSet set = open_samples(request);
  const ExtractorSettings& settings = request.scoring.extractor;
  const auto extractor = needs_extractor(request, set) ? load_extractor(settings.kind, settings.weights.path,
                                                                        job.device(), settings.input)
                                                       : nullptr;
  ScoredRow row(job, options, set);
  Yardstick yardstick(job, request.scoring, extractor.get(), {.fid_infinity = options.fid_infinity});
  std::vector<std::string> notes;
  const Population population = yardstick.measure(set, notes);
  row.record["notes"] = notes;
  return row.finish(yardstick.score(population, set.images->labels(), row.record), population.activations,
                    [&] { return extractor_key(settings); });
}

Json score_style(Job& job, const ScoreCommandOptions& options) {
  Settings settings(SettingMap{{"guide.preset", {{"style"}}}});
  RowSettings style{.image_shape = {3, options.size, options.size}, .guides = read_guides(settings, false)};
  GuideSettings& guide = style.guides[0];
  guide.images = {resolve_path(options.content, {})};
  guide.styles = {resolve_path(options.style, {})};
  if (guide.network && !options.extractor.weights.empty())
    guide.network->weights = {std::filesystem::absolute(options.extractor.weights), "--weights"};
  const InputFile outputs{
      resolve_path(options.paths[0] + (options.only.empty() ? "" : ":" + options.only), {})};
  require_present({outputs, guide.images, guide.styles, style.scoring_networks()[0]->weights});

  const ImageSet set = open_image_set(outputs.path);
  const auto ordered = open_stylised(outputs.path, guide.images.path, guide.styles.path, options.size);
  ScoredRow row(job, options, set);
  row.record["samples"] = ordered->size();
  Models models(job.device());
  Scores scores;
  add_measures(job, models, style, *ordered, scores, row.record);
  return row.finish(scores, {}, {});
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
  const bool stylised = !options.content.empty();
  if (stylised && options.paths.size() > 1)
    throw InputError("give one set of images with --content and --style");
  const auto check = [&] {
    if (!stylised) needs_extractor(read_request(options), open_samples(read_request(options)));
  };
  return run_job(options.job, check, [&](Job& job) {
    const Json record = stylised ? score_style(job, options) : score(job, read_request(options), options);
    if (job.world.leads())
      job.output =
          options.json ? to_text(record, 2) + "\n" : describe(job, record, options.paths.size() == 2);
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
