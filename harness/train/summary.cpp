#include "harness/train/summary.h"

#include <ATen/ops/cat.h>
#include <fmt/ranges.h>

#include "cluster/stop.h"
#include "formats/listing.h"
#include "harness/run/display.h"
#include "metrics/jackknife.h"
#include "networks/adm.h"

namespace ballast {
namespace {

std::string kind_of(const Recipe& recipe) {
  return recipe.is_denoiser() ? "denoiser" : recipe.noised ? "noised classifier" : "clean classifier";
}

Json estimate_proportion(const at::Tensor& hits) {
  const scoring::Jackknife mean = scoring::mean_of(hits);
  Estimate estimate{
      .value = mean.value, .influence = scoring::influence_of(mean, 1), .resolution = mean.resolution};
  set_interval(estimate, MetricRange::kProportion, {});
  return {{"value", estimate.value}, {"low", estimate.low}, {"high", estimate.high}};
}

}  // namespace

Json describe_plan(const Recipe& recipe, const Dataset* data) {
  int64_t parameters = 0;
  for (const auto& [name, shape] : recipe.layout()) parameters += c10::multiply_integers(shape);
  return {{"name", recipe.name},
          {"kind", kind_of(recipe)},
          {"parameters", parameters},
          {"data", data ? data->describe() : Json()},
          {"settings", recipe.identity()},
          {"steps", recipe.optimizer.steps},
          {"steps_done", 0}};
}

std::string format_plan(const Json& record) {
  const auto number = [](const Json& value) { return value.get<int64_t>(); };
  const Json& data = record.at("data");
  const int64_t steps = number(record.at("steps")), batch = number(record.at("settings").at("batch"));
  std::string text = fmt::format("{}: a {} of {} parameters\n", record.at("name").get<std::string>(),
                                 record.at("kind").get<std::string>(), number(record.at("parameters")));
  std::string epochs;
  if (!data.is_null()) {
    text += fmt::format("{}: {} images", data.at("path").get<std::string>(), number(data.at("images")));
    if (data.at("classes") > 0) text += fmt::format(" of {} classes", number(data.at("classes")));
    if (data.contains("class_names"))
      text += ": " + listing(data.at("class_names").get<std::vector<std::string>>());
    text += "\n";
    epochs =
        fmt::format(" ({:.1f} epochs)", static_cast<double>(steps * batch) / data.at("images").get<double>());
  }
  return text + fmt::format("{} steps of {} images{}, {} done", steps, batch, epochs,
                            number(record.at("steps_done")));
}

Json recent_means(const Trainer& trainer, int64_t steps) {
  const auto means = trainer.history().slice(0, -steps).mean(0, false, at::kDouble);
  Json json;
  for (int64_t column = 0; const auto& name : trainer.columns()) json[name] = means[column++].item<double>();
  return json;
}

std::string format_means(const Json& means) {
  std::vector<std::string> parts;
  for (const auto& [name, value] : means.items())
    parts.push_back(fmt::format("{} {:.4g}", name, value.get<double>()));
  return fmt::format("{}", fmt::join(parts, ", "));
}

Json validate(Job& job, const Recipe& recipe, const StateDict& weights, const Dataset& data) {
  constexpr int64_t kBlock = 32;
  const Classifier classifier(recipe.network.config, Weights(weights, {job.device()}));
  std::vector<at::Tensor> own;
  for (auto [first, last] = job.part_of(data.size(), kBlock); first < last; first += kBlock) {
    carry_on();
    const Examples block = plain_examples(data, recipe.network.config, first, std::min(first + kBlock, last))
                               .slice(0, kBlock, job.device());
    own.push_back(
        classification_terms(classifier(block.images, block.timesteps.to(at::kFloat)).logits, block.labels));
  }
  const auto terms = job.collectives.gather(own.empty() ? at::Tensor() : at::cat(own)).cpu();
  return {{"path", data.describe().at("path")},
          {"images", data.size()},
          {"loss", terms.select(1, 0).mean(at::kDouble).item<double>()},
          {"accuracy", estimate_proportion(terms.select(1, 1))}};
}

std::string format_usage(const Recipe& recipe, const Json& record) {
  std::string text =
      fmt::format("# After {} steps: {}\n", recipe.optimizer.steps, format_means(record.at("training")));
  if (record.contains("validation")) {
    const Json& validation = record.at("validation");
    text += fmt::format("# Accuracy on {} validation images: {}\n", validation.at("images").get<int64_t>(),
                        format_estimate("accuracy", validation.at("accuracy")));
  }
  const std::string weights = fmt::format("  weights: {}\n", to_text(record.at("weights")));
  if (recipe.architecture == Json{{"preset", "fashion_judge"}})
    return text + "extractor:\n  name: fashion\n" + weights;

  text += recipe.network.section() + ":\n";
  for (const auto& [key, value] : recipe.architecture.items())
    text += fmt::format("  {}: {}\n", key, value.get<std::string>());
  text += weights;
  const AdmConfig& config = recipe.network.config;
  if (recipe.label_dropout > 0)
    text +=
        fmt::format("  # label: {}  # \"no class\", which leaves the class to a guide\n", config.labels - 1);
  if (!recipe.is_denoiser()) text += recipe.noised ? "guidance: noised\n" : "guidance: clean\n";
  const int64_t classes = record.at("data").at("classes");
  if (classes < (recipe.is_denoiser() ? config.labels : config.outputs))
    text += fmt::format("classes: {}\n", classes);
  return text;
}

}  // namespace ballast
