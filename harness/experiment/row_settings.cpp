#include "harness/experiment/row_settings.h"

#include <limits>

#include "formats/arrays.h"
#include "formats/error.h"
#include "formats/input_file.h"
#include "harness/experiment/names.h"

namespace ballast {
namespace {

using Moments = std::pair<bool, bool>;

constexpr int kMostTrainingSteps = 100'000;

const Names<Moments> kFilters{{"none", {false, false}},
                              {"first", {true, false}},
                              {"second", {false, true}},
                              {"both", {true, true}},
                              {"off", {false, false}}};
const Names<Prediction> kPredictions{
    {"noise", Prediction::kNoise}, {"v", Prediction::kV}, {"x0", Prediction::kClean}};
const Names<Solver::Kind> kSolvers{{"ddpm", Solver::Kind::kDdpm}, {"ddim", Solver::Kind::kDdim}};
const Names<Variance> kVariances{{"learned", Variance::kLearned},
                                 {"fixed_large", Variance::kFixedLarge},
                                 {"fixed_small", Variance::kFixedSmall}};
const Names<bool> kLabellings{{"cyclic", false}, {"random", true}};

/// Whether `key` is one of `words`, which stand for its default.
bool says(Settings& settings, const std::string& key, const std::vector<std::string>& words) {
  return std::ranges::count(words, settings.text(key).value_or("")) > 0;
}

GradientRule read_rule(Settings& settings) {
  GradientRule rule;
  Moments moments{false, false};
  settings.choose("filter", moments, kFilters);
  std::tie(rule.first_moment, rule.second_moment) = moments;
  settings.read("scale", rule.scale, -3e38, 3e38);
  if (!says(settings, "suppression", {"none", "off", "false"}))
    settings.read("suppression", rule.suppression, 0, 1e6);
  settings.read("lambda", rule.lambda, 0, 1e6);
  settings.read("eta_m", rule.eta_m, 0, 0.999999);
  settings.read("eta_v", rule.eta_v, 0, 0.999999);
  return rule;
}

struct Betas {
  std::vector<double> values;
  std::string name;  ///< Not a hash of computed values, whose last bits depend on the maths library.
};

Betas read_betas(Settings& settings, const std::string& preset) {
  std::string schedule = preset == "adm64" ? "cosine" : "linear";
  int steps = 1000;
  settings.choose("denoiser.schedule", schedule, {{"linear", "linear"}, {"cosine", "cosine"}});
  settings.read("denoiser.training_steps", steps, 21, kMostTrainingSteps);
  const auto typed = settings.list("denoiser.betas");
  if (!typed)
    return {schedule == "linear" ? linear_betas(steps) : cosine_betas(steps),
            fmt::format("{} {}", schedule, steps)};

  Betas betas;
  if (typed->size() == 1 && typed->front().ends_with(".npy")) {
    const auto array = naming(settings.origin({"denoiser.betas"}),
                              [&] { return read_npy(settings.path("denoiser.betas").value_or("")); });
    if (array.dim() != 1 || array.numel() > kMostTrainingSteps)
      settings.refuse("denoiser.betas", "it must hold one beta for each timestep");
    const auto values = array.to(at::kDouble).contiguous();
    betas.values.assign(values.const_data_ptr<double>(), values.const_data_ptr<double>() + values.numel());
  } else {
    settings.read("denoiser.betas", betas.values, 0, 1);
  }
  betas.name = "betas " + short_hash(betas.values);
  return betas;
}

ScoringSettings read_scoring(Settings& settings) {
  ScoringSettings scoring;
  Names<std::string> extractors;
  for (const auto& choice : extractor_choices()) extractors.emplace_back(choice, choice);
  std::string extractor = "inception";
  settings.choose("extractor.name", extractor, extractors);
  scoring.extractor = find_extractor(extractor, settings.path("extractor.weights"),
                                     settings.origin({"extractor.weights", "extractor"}));
  scoring.reference = find_images(settings.text("reference").value_or(""),
                                  settings.path("reference").value_or(""), settings.origin({"reference"}));
  settings.choose("protocol", scoring.protocol, kProtocols);
  return scoring;
}

void check_guide(const RowSettings& row, const Settings& settings) {
  check_network(row.guide, settings);
  const AdmConfig &denoiser = row.denoiser.config, &guide = row.guide.config;
  if (guide.channels != denoiser.channels ||
      (guide.pool == Pool::kAttention && guide.image_size != denoiser.image_size)) {
    throw InputError("{}: the guide takes {}x{}x{} images, but the denoiser makes {}x{}x{}",
                     settings.origin({"guide"}), guide.channels, guide.image_size, guide.image_size,
                     denoiser.channels, denoiser.image_size, denoiser.image_size);
  }
  if (row.labelling.classes > guide.outputs)
    settings.refuse("classes", fmt::format("the guide knows {}", guide.outputs));
}

void check_row(const RowSettings& row, const Settings& settings, const std::string& file) {
  for (const auto& [key, needed] :
       {std::pair{"denoiser", true}, {"reference", true}, {"guide", row.guidance != Guidance::kNone}}) {
    if (needed && !settings.has(key)) throw InputError("{}: row '{}' has no {}", file, row.name, key);
  }
  if (!settings.has("guide") && !settings.has("guidance") &&
      (settings.has("filter") || settings.has("scale")) && row.process.rule.scale != 0) {
    throw InputError("{}: row '{}' has a scale or a filter, but no guide",
                     settings.origin({"scale", "filter"}), row.name);
  }
  check_network(row.denoiser, settings);
  if (row.guidance != Guidance::kNone) check_guide(row, settings);
  const AdmConfig& denoiser = row.denoiser.config;
  if (row.denoiser_label && *row.denoiser_label >= denoiser.labels)
    settings.refuse("denoiser.label", fmt::format("the denoiser has {} labels", denoiser.labels));
  if (!row.denoiser_label && denoiser.labels > 0 && row.labelling.classes > denoiser.labels) {
    throw InputError("{}: there are {} classes, but the denoiser has {} labels",
                     settings.origin({"classes", "guide"}), row.labelling.classes, denoiser.labels);
  }
  if (row.process.solver.variance == Variance::kLearned && denoiser.outputs == denoiser.channels)
    settings.refuse("variance", "the denoiser has none");
}

/// A setting without effect is left out, so that changing it starts no new row.
Json describe_sampling(const RowSettings& row, const std::string& betas, const std::string& steps) {
  const Process& process = row.process;
  const GradientRule& rule = process.rule;
  Json json{{"denoiser", describe(row.denoiser)},
            {"prediction", name_of(process.prediction, kPredictions)},
            {"clamp", process.clamp},
            {"schedule", betas},
            {"steps", steps},
            {"solver", name_of(process.solver.kind, kSolvers)},
            {"seed", process.seed},
            {"classes", row.labelling.classes},
            {"labels", name_of(row.labelling.random, kLabellings)},
            {"guidance", name_of(row.guidance, kGuidances)}};
  if (process.solver.kind == Solver::Kind::kDdpm)
    json["variance"] = name_of(process.solver.variance, kVariances);
  if (process.solver.kind == Solver::Kind::kDdim) json["eta"] = process.solver.eta;
  if (row.denoiser_label) json["denoiser"]["label"] = *row.denoiser_label;
  if (row.deterministic) json["deterministic"] = true;
  if (row.guidance == Guidance::kNone) return json;
  json["guide"] = describe(row.guide);
  json["scale"] = rule.scale;
  json["filter"] = name_of(Moments{rule.first_moment, rule.second_moment}, kFilters);
  if (rule.first_moment) json["eta_m"] = rule.eta_m;
  if (rule.second_moment) json["eta_v"] = rule.eta_v;
  if (rule.second_moment) json["lambda"] = rule.lambda;
  if (rule.suppression > 0) json["suppression"] = rule.suppression;
  return json;
}

}  // namespace

RowSettings read_row(const std::string& name, Settings settings, const std::string& file) {
  RowSettings row{name};
  settings.read("samples", row.samples, 1, kMostSamples);
  if (!says(settings, "batch", {"auto"})) settings.read("batch", row.batch, 1, kLargestBatch);
  settings.choose("precision", row.precision, kPrecisions);
  settings.read("deterministic", row.deterministic);
  settings.read("tuned", row.tuned);

  row.guidance = settings.has("guide") ? Guidance::kClean : Guidance::kNone;
  settings.choose("guidance", row.guidance, kGuidances);
  row.denoiser = read_network(settings, NetworkSettings::Role::kDenoiser, false);
  row.guide = read_network(settings, NetworkSettings::Role::kGuide, row.guidance == Guidance::kNoised);
  const AdmConfig& denoiser = row.denoiser.config;
  if (settings.text("denoiser.label").value_or("target") != "target") {
    settings.read("denoiser.label", row.denoiser_label.emplace(), 0, 1'000'000);
  }
  row.labelling.classes = settings.has("guide") ? row.guide.config.outputs
                          : row.denoiser_label  ? 0
                                                : denoiser.labels;
  settings.read("classes", row.labelling.classes, 1, 1'000'000);
  settings.choose("labels", row.labelling.random, kLabellings);

  Process& process = row.process;
  process.shape = {denoiser.channels, denoiser.image_size, denoiser.image_size};
  process.rule = read_rule(settings);
  if (process.rule.scale == 0) row.guidance = Guidance::kNone;
  settings.read("seed", process.seed, 0, std::numeric_limits<uint64_t>::max());
  settings.choose("denoiser.prediction", process.prediction, kPredictions);
  settings.read("denoiser.clamp", process.clamp);
  settings.choose("solver", process.solver.kind, kSolvers);
  settings.read("eta", process.solver.eta, 0, 1);
  if (denoiser.outputs == denoiser.channels) process.solver.variance = Variance::kFixedLarge;
  settings.choose("variance", process.solver.variance, kVariances);
  const Betas betas = read_betas(settings, row.denoiser.preset);
  std::string steps = settings.text("steps").value_or("250");
  std::erase_if(steps, [](char letter) { return letter == ' ' || letter == '_'; });
  row.scoring = read_scoring(settings);

  // A misspelt key explains a missing one, so it is reported first.
  for (const char* structural : {"methods", "extends", "denoiser", "guide", "extractor"}) {
    if (settings.text(structural)) settings.refuse(structural, "it belongs at the top of an experiment file");
  }
  settings.refuse_unknown_keys();
  check_row(row, settings, file);
  process.schedule =
      naming(settings.origin({"steps", "denoiser"}), [&] { return make_schedule(betas.values, steps); });
  row.sampling = describe_sampling(row, betas.name, steps);
  return row;
}

}  // namespace ballast
