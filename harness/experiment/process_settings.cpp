#include "harness/experiment/process_settings.h"

#include <limits>

#include "formats/arrays.h"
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
const Names<bool> kSuppressions{{"linear", false}, {"deviation", true}};
const Names<Technique::Kind> kTechniques{{"paper", Technique::Kind::kPaper},
                                         {"ed_dpm", Technique::Kind::kEdDpm},
                                         {"freedom", Technique::Kind::kFreedom},
                                         {"plug_and_play", Technique::Kind::kPlugAndPlay},
                                         {"universal", Technique::Kind::kUniversal},
                                         {"dps", Technique::Kind::kDps},
                                         {"tfg", Technique::Kind::kTfg}};

/// What each baseline's authors use on ImageNet.
void take_defaults(Process& process) {
  Technique& technique = process.technique;
  const Technique::Kind kind = technique.kind;
  process.rule.scale =
      std::map<Technique::Kind, double>{
          {Technique::Kind::kPaper, 1},      {Technique::Kind::kEdDpm, 0.75},
          {Technique::Kind::kFreedom, 0.02}, {Technique::Kind::kPlugAndPlay, 0.1},
          {Technique::Kind::kUniversal, 2},  {Technique::Kind::kDps, 0.3},
          {Technique::Kind::kTfg, 1}}
          .at(kind);
  if (kind == Technique::Kind::kFreedom) {
    technique = {.kind = kind, .passes = 10, .window_first = 500, .window_last = 800};
    process.clamp = false;
    process.solver.variance = Variance::kFixedSmall;
  }
  if (kind == Technique::Kind::kPlugAndPlay) technique.rate = 1;
  if (kind == Technique::Kind::kUniversal) technique = {.kind = kind, .passes = 10, .rate = 0.01};
  if (kind == Technique::Kind::kTfg) technique = {.kind = kind, .refinements = 4, .rate = 0.5};
  if (kind == Technique::Kind::kUniversal || kind == Technique::Kind::kTfg)
    process.solver = {Solver::Kind::kDdim, process.solver.variance, 1};
}

void read_technique(Settings& settings, Technique& technique) {
  std::vector<int64_t> window{technique.window_first, technique.window_last};
  settings.read("passes", technique.passes, 1, 1000);
  settings.read("window", window, 0, kMostTrainingSteps);
  if (window.size() != 2 || window[0] > window[1])
    settings.refuse("window", "give a first and a last timestep, such as [500, 800]");
  technique.window_first = static_cast<int>(window[0]);
  technique.window_last = static_cast<int>(window[1]);
  settings.read("refinements", technique.refinements, 0, 1000);
  settings.read("rate", technique.rate, 0, 1e6);
  settings.read("rho", technique.rho, 0, 1e6);
  settings.read("sigma", technique.sigma, 0, 1e6);
  settings.read("smoothing_draws", technique.smoothing_draws, 1, 256);
  settings.read("denoise_below", technique.denoise_below, 0, kMostTrainingSteps);
}

void describe_technique(const Technique& technique, Json& json) {
  const Technique::Kind kind = technique.kind;
  if (kind != Technique::Kind::kPaper) json["method"] = name_of(kind, kTechniques);
  if (kind == Technique::Kind::kPlugAndPlay)
    return json.update({{"rate", technique.rate}, {"denoise_below", technique.denoise_below}});
  if (technique.passes > 1)
    json.update({{"passes", technique.passes}, {"window", {technique.window_first, technique.window_last}}});
  if ((kind == Technique::Kind::kUniversal || kind == Technique::Kind::kTfg) && technique.refinements > 0)
    json.update({{"refinements", technique.refinements}, {"rate", technique.rate}});
  if (kind == Technique::Kind::kTfg)
    json.update(
        {{"rho", technique.rho}, {"sigma", technique.sigma}, {"smoothing_draws", technique.smoothing_draws}});
}

void read_rule(Settings& settings, GradientRule& rule) {
  Moments moments{false, false};
  settings.choose("filter", moments, kFilters);
  std::tie(rule.first_moment, rule.second_moment) = moments;
  settings.read("scale", rule.scale, -3e38, 3e38);
  if (!settings.says("suppression", {"none", "off", "false"}))
    settings.read("suppression", rule.suppression, 0, 1e6);
  settings.choose("suppression_schedule", rule.by_deviation, kSuppressions);
  settings.read("lambda", rule.lambda, 0, 1e6);
  settings.read("eta_m", rule.eta_m, 0, 0.999999);
  settings.read("eta_v", rule.eta_v, 0, 0.999999);
  settings.read("rescale", rule.rescale);
  if (rule.rescale && !rule.first_moment && !rule.second_moment)
    settings.refuse("rescale", "it takes its size from a filter, so add filter: second");
}

struct Betas {
  std::vector<double> values;
  std::string name;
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

}  // namespace

ProcessSettings::ProcessSettings(Settings& settings, const NetworkSettings& denoiser) {
  const AdmConfig& config = denoiser.config;
  process_.shape = {config.channels, config.image_size, config.image_size};
  process_.clamp = denoiser.family != NetworkSettings::Family::kDit && !settings.has("decoder");
  if (config.outputs == config.channels) process_.solver.variance = Variance::kFixedLarge;
  settings.choose("method", process_.technique.kind, kTechniques);
  take_defaults(process_);

  read_technique(settings, process_.technique);
  read_rule(settings, process_.rule);
  settings.read("seed", process_.seed, 0, std::numeric_limits<uint64_t>::max());
  settings.choose("denoiser.prediction", process_.prediction, kPredictions);
  settings.read("denoiser.clamp", process_.clamp);
  settings.choose("solver", process_.solver.kind, kSolvers);
  settings.read("eta", process_.solver.eta, 0, 1);
  settings.choose("variance", process_.solver.variance, kVariances);
  if (process_.solver.variance == Variance::kLearned && config.outputs == config.channels)
    settings.refuse("variance", "the denoiser has none");
  Betas betas = read_betas(settings, denoiser.preset);
  betas_ = std::move(betas.values);
  betas_name_ = betas.name;
  steps_ = settings.text("steps").value_or("250");
  std::erase_if(steps_, [](char letter) { return letter == ' ' || letter == '_'; });
}

Process ProcessSettings::process(const Settings& settings, bool guided) const {
  Process process = process_;
  if (!guided) process.technique = {};
  process.schedule =
      naming(settings.origin({"steps", "denoiser"}), [&] { return make_schedule(betas_, steps_); });
  if (process.technique.kind == Technique::Kind::kPlugAndPlay)
    process.training = make_schedule(betas_, std::to_string(betas_.size()));
  return process;
}

Json ProcessSettings::describe(bool guided) const {
  const GradientRule& rule = process_.rule;
  const Solver& solver = process_.solver;
  Json json{{"prediction", name_of(process_.prediction, kPredictions)},
            {"clamp", process_.clamp},
            {"schedule", betas_name_},
            {"steps", steps_},
            {"solver", name_of(solver.kind, kSolvers)},
            {"seed", process_.seed}};
  if (solver.kind == Solver::Kind::kDdpm) json["variance"] = name_of(solver.variance, kVariances);
  if (solver.kind == Solver::Kind::kDdim) json["eta"] = solver.eta;
  if (!guided) return json;

  describe_technique(process_.technique, json);
  json["scale"] = rule.scale;
  json["filter"] = name_of(Moments{rule.first_moment, rule.second_moment}, kFilters);
  if (rule.first_moment) json["eta_m"] = rule.eta_m;
  if (rule.second_moment) json["eta_v"] = rule.eta_v;
  if (rule.second_moment) json["lambda"] = rule.lambda;
  if (rule.rescale) json["rescale"] = true;
  if (rule.suppression > 0) json["suppression"] = rule.suppression;
  if (rule.suppression > 0 && rule.by_deviation) json["suppression_schedule"] = name_of(true, kSuppressions);
  return json;
}

}  // namespace ballast
