#include "harness/train/recipe.h"

#include <fmt/ranges.h>

#include <cmath>
#include <limits>
#include <numbers>

#include "formats/error.h"
#include "formats/idx.h"
#include "harness/experiment/document.h"
#include "harness/experiment/names.h"
#include "networks/adm.h"

namespace ballast {
namespace {

namespace fs = std::filesystem;
using Role = NetworkSettings::Role;

// Steps and positions are 32-bit words of the noise's counter.
constexpr int64_t kMostSteps = 1'000'000'000, kLargestGlobalBatch = 1 << 20;

const Names<Decay> kDecays{{"none", Decay::kNone}, {"linear", Decay::kLinear}, {"cosine", Decay::kCosine}};
const Names<bool> kCrops{{"center", false}, {"random", true}, {"centre", false}};
const Names<bool> kNoiseSchedules{{"linear", false}, {"cosine", true}};
const Names<ClassRule> kClassRules{
    {"auto", ClassRule::kAuto}, {"folders", ClassRule::kFolders}, {"prefixes", ClassRule::kPrefixes}};

OptimizerSettings read_optimizer(Settings& settings) {
  OptimizerSettings optimizer;
  settings.read("steps", optimizer.steps, 1, kMostSteps);
  settings.read("learning_rate", optimizer.learning_rate, 0, 1e6);
  settings.read("warmup", optimizer.warmup, 0, kMostSteps);
  settings.choose("decay", optimizer.decay, kDecays);
  settings.read("weight_decay", optimizer.weight_decay, 0, 100);
  settings.read("clip", optimizer.clip, 0, 1e9);
  settings.read("ema", optimizer.ema, 0, 0.999999);
  return optimizer;
}

void read_data(Settings& settings, Recipe& recipe) {
  const auto data = settings.path("data");
  const bool none = settings.text("validation") == "none";
  const auto validation = none ? std::nullopt : settings.path("validation");
  if (data) recipe.data = find_idx_images(*data, "train").value_or(*data);
  if (validation) {
    if (recipe.is_denoiser())
      settings.refuse("validation", "a denoiser is judged by its samples, with ballast run");
    recipe.validation = find_idx_images(*validation, "t10k").value_or(*validation);
  } else if (data && !none && !recipe.is_denoiser()) {
    recipe.validation = find_idx_images(*data, "t10k");
  }
  settings.choose("classes_from", recipe.class_rule, kClassRules);
  settings.choose("crop", recipe.random_crop, kCrops);
  settings.read("mirror", recipe.mirror);
}

void read_corruption(Settings& settings, Recipe& recipe) {
  recipe.noised = recipe.is_denoiser();
  settings.read("noised", recipe.noised);
  if (recipe.is_denoiser() && !recipe.noised)
    settings.refuse("noised", "a denoiser always sees noised images");
  recipe.cosine_schedule = recipe.network.preset == "adm64" || recipe.network.preset == "classifier64";
  settings.choose(recipe.network.section() + ".schedule", recipe.cosine_schedule, kNoiseSchedules);
  settings.read(recipe.network.section() + ".training_steps", recipe.timesteps, 21, 100'000);
  settings.read("dropout", recipe.dropout, 0, 0.99);
  settings.read("label_dropout", recipe.label_dropout, 0, 1);
  const int64_t labels = recipe.network.config.labels;
  if (recipe.label_dropout > 0 && labels < 2)
    settings.refuse("label_dropout",
                    "it needs a denoiser with a label for each class and one more; or give 0");
}

void check_trainable(const NetworkSettings& network, const Settings& settings) {
  const std::string section = network.section();
  if (network.family != NetworkSettings::Family::kAdm)
    throw InputError("{}: this {} cannot be trained; only ADM's networks can", settings.origin({section}),
                     section);
  if (network.config.channels != 1 && network.config.channels != 3)
    settings.refuse(section + ".channels", "training reads images, which have 1 or 3");
}

Json typed_architecture(const SettingMap& all, const NetworkSettings& network) {
  const std::string at = network.section() + ".";
  // Of the starting weights; and a guide in an experiment takes the denoiser's noise schedule.
  std::set<std::string> left_out{"weights", "key", "prefix"};
  if (network.role == Role::kGuide) left_out.insert({"schedule", "training_steps"});
  Json keys = Json::object();
  if (!network.preset.empty()) keys["preset"] = network.preset;
  for (const auto& [key, setting] : all) {
    if (!key.starts_with(at) || left_out.contains(key.substr(at.size()))) continue;
    const std::string values = fmt::format("{}", fmt::join(setting.values, ", "));
    keys[key.substr(at.size())] = setting.is_list ? "[" + values + "]" : values;
  }
  return keys;
}

}  // namespace

double OptimizerSettings::rate_at(int64_t step) const {
  const double done = static_cast<double>(step) / static_cast<double>(steps);
  const double rise = step < warmup ? static_cast<double>(step + 1) / static_cast<double>(warmup) : 1;
  const double fall = decay == Decay::kNone     ? 1
                      : decay == Decay::kLinear ? 1 - done
                                                : (1 + std::cos(std::numbers::pi * done)) / 2;
  return learning_rate * rise * fall;
}

int64_t Recipe::classes() const {
  return is_denoiser() ? network.config.labels - (label_dropout > 0 ? 1 : 0) : network.config.outputs;
}

Layout Recipe::layout() const {
  return is_denoiser() ? layout_of<UNet>(network.config) : layout_of<Classifier>(network.config);
}

Json Recipe::identity() const {
  Json json{{network.section(), describe(network)},
            {"seed", seed},
            {"batch", batch},
            {"crop", name_of(random_crop, kCrops)},
            {"mirror", mirror},
            {"noised", noised},
            {"dropout", dropout},
            {"label_dropout", label_dropout},
            {"learning_rate", optimizer.learning_rate},
            {"warmup", optimizer.warmup},
            {"decay", name_of(optimizer.decay, kDecays)},
            {"weight_decay", optimizer.weight_decay},
            {"clip", optimizer.clip},
            {"ema", optimizer.ema}};
  if (noised) {
    json[network.section()].update(
        {{"schedule", name_of(cosine_schedule, kNoiseSchedules)}, {"training_steps", timesteps}});
  }
  // At a constant rate, a longer run passes through the shorter one.
  if (optimizer.decay != Decay::kNone) json["steps"] = optimizer.steps;
  return json;
}

std::vector<std::string> Recipe::missing_inputs() const {
  std::vector<std::string> lines;
  if (!data)
    lines.emplace_back(
        "data is not given; add data=PATH, a folder or zip of images or an npz, npy or IDX file");
  const auto start = starts_from_weights ? std::optional(network.weights.path) : std::nullopt;
  for (const auto& [key, path] : {std::pair{std::string("data"), data},
                                  {"validation", validation},
                                  {network.section() + ".weights", start}}) {
    if (std::error_code absent; path && !fs::exists(*path, absent))
      lines.push_back(
          fmt::format("{0}: {1} does not exist; give another with {0}=PATH", key, path->string()));
  }
  return lines;
}

Recipe load_recipe(const std::string& name, const std::vector<std::string>& overrides) {
  Document document = read_experiment_document(name);
  for (const auto& assignment : overrides) document.apply_override(assignment);
  const std::string file = document.path.string();
  if (!document.rows.empty())
    throw InputError("{} has methods, so it is an experiment; a recipe looks like train/fashion_denoiser",
                     file);
  Settings settings(document.shared);
  if (settings.has("denoiser") == settings.has("guide"))
    throw InputError("{}: a recipe names one network, under either denoiser or guide", file);

  Recipe recipe{fs::path(name).stem(),
                read_network(settings, settings.has("guide") ? Role::kGuide : Role::kDenoiser, false)};
  check_trainable(recipe.network, settings);
  recipe.starts_from_weights = settings.has(recipe.network.section() + ".weights");
  recipe.architecture = typed_architecture(document.shared, recipe.network);
  read_data(settings, recipe);
  read_corruption(settings, recipe);
  recipe.optimizer = read_optimizer(settings);
  settings.read("seed", recipe.seed, 0, std::numeric_limits<uint64_t>::max());
  settings.read("batch", recipe.batch, 1, kLargestGlobalBatch);
  if (settings.text("microbatch") != "auto")
    settings.read("microbatch", recipe.microbatch, 1, kLargestGlobalBatch);
  settings.choose("precision", recipe.precision, kPrecisions);
  settings.read("deterministic", recipe.deterministic);

  // A misspelt key explains a missing one, so it is reported first. Asking for the section names its keys in
  // full.
  settings.text(recipe.network.section());
  settings.refuse_unknown_keys();
  for (const char* key : {"steps", "batch"}) {
    if (!settings.has(key)) throw InputError("{}: '{}' is missing", file, key);
  }
  NetworkSettings trained = recipe.network;
  trained.weights.path = "weights.pt";
  check_network(trained, settings);
  return recipe;
}

}  // namespace ballast
