#include "harness/run/checkups.h"

#include <ATen/Context.h>
#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/full.h>
#include <ATen/ops/tensor.h>

#include "cluster/stop.h"
#include "formats/crop.h"
#include "formats/error.h"
#include "formats/luma.h"
#include "harness/experiment/names.h"
#include "harness/run/image_set.h"
#include "harness/run/models.h"
#include "harness/run/precision.h"
#include "networks/adm.h"
#include "sampler/trajectory.h"

namespace ballast {
namespace {

/// Of each sample.
at::Tensor relative_errors(const at::Tensor& result, const at::Tensor& expected) {
  return (norm_of(result - expected, 2) / norm_of(expected, 2).clamp_min(1e-300)).flatten();
}

at::Tensor noise_like(at::IntArrayRef shape, at::Device device) {
  return Trajectory(make_batch(0, shape[0], {}, 0).indices.to(device), shape.slice(1), 0, {}).x();
}

at::Tensor level_of(const Level& level, Prediction prediction, at::Device device) {
  const auto weights = estimate_weights(level, prediction, false);
  return at::tensor({static_cast<float>(level.timestep), weights.from_x, weights.from_output}).to(device);
}

/// Reference images, diffused to a few levels of the row's schedule.
class Trial {
 public:
  /// Without `images`, noise stands for them.
  Trial(const RowSettings& row, ImageSource* images, at::Device device) : row_(row), device_(device) {
    const auto& shape = row.process.shape;
    const int64_t count = std::min<int64_t>(images ? images->size() : 2, shape[1] > 64 ? 4 : 16);
    noise_ = noise_like({count, shape[0], shape[1], shape[2]}, device);
    clean_ = noise_.roll(1);
    if (images) {
      const auto bytes = at::cat(images->read(0, count));
      clean_ = from_bytes(shape[0] == 1 ? luma(bytes, 3) : bytes).to(device);
    }
    const int64_t classes = std::max<int64_t>(row.labelling.classes, 1);
    batch = make_batch(0, count, {classes}, 0);
    if (const auto known = images ? images->labels() : at::Tensor(); known.defined())
      batch.labels = known.narrow(0, 0, count).remainder(classes);
    const Schedule& schedule = row.process.schedule;
    for (const size_t eighths : {3, 5, 7}) levels_.push_back(schedule[(schedule.size() - 1) * eighths / 8]);
  }

  Batch batch;

  [[nodiscard]] Tensors probed(const Probe& probe, const Level& level) const {
    carry_on();
    Tensors inputs{noised(level), batch.labels.to(device_),
                   level_of(level, row_.process.prediction, device_)};
    inputs.insert(inputs.end(), batch.tensors.begin(), batch.tensors.end());
    return probe(inputs);
  }

  /// The mean squared error of the predicted noise, and how far the true noise's regression on it is from 1.
  /// A denoiser that is told its own schedule has a slope of 1, however good it is.
  [[nodiscard]] std::pair<double, double> errors(const Probe& probe) const {
    double error = 0, worst_slope = 0;
    for (const Level& level : levels_) {
      const auto estimate = probed(probe, level)[2];
      const auto predicted =
          (noised(level) - std::sqrt(level.alpha_bar) * estimate) / std::sqrt(1 - level.alpha_bar);
      error += (predicted - noise_).square().mean().item<double>() / static_cast<double>(levels_.size());
      worst_slope = std::max(
          worst_slope, std::abs(((predicted * noise_).sum() / predicted.square().sum()).item<double>() - 1));
    }
    return {error, worst_slope};
  }

  [[nodiscard]] const Schedule& levels() const { return levels_; }

 private:
  [[nodiscard]] at::Tensor noised(const Level& level) const {
    return std::sqrt(level.alpha_bar) * clean_ + std::sqrt(1 - level.alpha_bar) * noise_;
  }

  const RowSettings& row_;
  at::Device device_;
  at::Tensor clean_, noise_;
  Schedule levels_;
};

/// Whatever the method does with them.
RowSettings networks_alone(RowSettings row) {
  row.process.technique = {};
  row.cfg = {};
  return row;
}

/// Null unless the reference has images that the denoiser takes.
std::unique_ptr<ImageSource> trial_images(const RowSettings& row) {
  if (!row.scoring.has_reference() || row.decoder) return nullptr;
  auto images = center_cropped(open_image_set(row.scoring.reference.path).images, row.process.shape[1]);
  return images->size() > 0 ? std::move(images) : nullptr;
}

/// Readings of attention that the same tensors would fit.
std::vector<std::pair<std::string, AdmConfig>> other_readings(const AdmConfig& config) {
  std::vector<std::pair<std::string, AdmConfig>> readings;
  const auto add = [&](const std::string& name, int64_t head_channels, int64_t heads, QkvOrder order) {
    AdmConfig other = config;
    std::tie(other.head_channels, other.heads, other.qkv_order) = std::tie(head_channels, heads, order);
    other.up_heads = 0;
    try {
      check_denoiser(other);
      readings.emplace_back(name, other);
    } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): these channels do not divide that way.
    }
  };
  const bool legacy = config.qkv_order == QkvOrder::kLegacy;
  add(legacy ? "qkv_order=new" : "qkv_order=legacy", config.head_channels, config.heads,
      legacy ? QkvOrder::kNew : QkvOrder::kLegacy);
  for (const int64_t channels : {32, 64}) {
    if (channels != config.head_channels)
      add(fmt::format("head_channels={}", channels), channels, 1, config.qkv_order);
  }
  for (const int64_t heads : {1, 4, 8}) {
    if (config.head_channels > 0 || heads != config.heads)
      add(fmt::format("heads={}", heads), 0, heads, config.qkv_order);
  }
  return readings;
}

std::vector<Finding> check_denoising(RowSettings row, const Trial& trial, Placement placement) {
  row.guidance = Guidance::kNone;
  row.graph = false;
  const auto errors = [&](const AdmConfig& config) {
    row.denoiser.config = config;
    return trial.errors(Models(placement.device).probes(row, placement.precision).step);
  };
  // Predicting nothing would give an error of 1.
  const AdmConfig stated = row.denoiser.config;
  const auto [error, slope] = errors(stated);
  std::vector<Finding> findings{
      {error < 0.25 && slope < 0.05,
       fmt::format("denoising error {:.4f}, with the noise's size off by {:.1f}%", error, 100 * slope)}};
  if (!findings[0].sound) findings[0].text += "; check the denoiser's schedule, prediction and weights";
  if (row.denoiser.family != NetworkSettings::Family::kAdm) return findings;
  for (const auto& [name, config] : other_readings(stated)) {
    const double other = errors(config).first;
    if (other < 0.97 * error)
      findings.push_back({false, fmt::format("denoiser.{} would lower that error to {:.4f}", name, other)});
  }
  return findings;
}

}  // namespace

std::vector<Finding> check_ops(at::Device device) {
  const AdmConfig config = denoiser_presets().at("fashion"), guide = classifier_presets().at("fashion");
  const auto x = noise_like({3, 1, 28, 28}, device);
  const auto step = [&](Placement placement) {
    at::manual_seed(0);
    const Weights weights = random_weights(placement);
    const UNet unet(config, weights);
    const Classifier classifier(guide, weights);
    const auto logits = [&](const at::Tensor& images, const at::Tensor& timesteps) {
      return classifier(images, timesteps).logits;
    };
    const Probe probe = make_probe(unet, classifier_guide(logits), Guidance::kClean);
    const auto outputs = (placement.plain ? probe : replayed(probe, device))(
        {x, make_batch(0, 3, {10}, 0).labels.to(device),
         level_of({500, 0.5, 1}, Prediction::kNoise, device)});
    return Tensors{outputs[0].cpu(), outputs[1].cpu()};
  };
  const auto plain = step({.device = device, .plain = true});
  std::vector<Finding> findings{
      {x.cpu().equal(noise_like(x.sizes(), at::kCPU)), "noise is the same as on a CPU"}};
  for (const auto& [dtype, allowed] : {std::pair{at::kFloat, 1e-4}, {at::kHalf, 1e-2}}) {
    if (!Placement{device, dtype}.fused()) continue;
    const auto fused = step({device, dtype});
    const auto error = [&](size_t i) {
      return relative_errors(fused[i].reshape({1, -1}), plain[i].reshape({1, -1})).item<double>();
    };
    const double output = error(0), gradient = error(1);
    findings.push_back(
        {output < allowed && gradient < allowed,
         fmt::format("fused ops in {}: output off by {:.1e}, gradient by {:.1e} (allowed: {:.0e})",
                     name_of(dtype, kPrecisions), output, gradient, allowed)});
  }
  return findings;
}

std::vector<Finding> check_networks(const RowSettings& given, at::Device device) {
  const RowSettings row = networks_alone(given);
  const auto dtype = precision_on(device, row);
  const auto images = trial_images(row);
  Trial trial(row, images.get(), device);
  auto findings =
      images ? check_denoising(row, trial, {device, dtype})
             : std::vector<Finding>{
                   {true, "denoising is not checked: it needs a reference with images, and no decoder"}};
  if (row.guidance == Guidance::kNone) return findings;

  Models models(device);
  trial.batch = models.conditioned(row, trial.batch, dtype);
  const auto gradient = trial.probed(models.probes(row, dtype).step, trial.levels()[1])[1];
  const auto sizes = gradient.to(at::kDouble).square().flatten(1).mean(1).sqrt();
  const auto least = sizes.min().item<double>(), most = sizes.max().item<double>();
  findings.push_back(
      {least > 0 && std::isfinite(most),
       fmt::format("the guide's gradient has an rms from {:.1e} to {:.1e}; it must be finite and not zero",
                   least, most)});
  return findings;
}

Json step_errors(const RowSettings& given, at::Device device, at::ScalarType precision) {
  const RowSettings row = networks_alone(given);
  Models models(device);
  Trial trial(row, trial_images(row).get(), device);
  const Batch unconditioned = trial.batch;
  const auto step = [&](const Level& level, at::ScalarType dtype) {
    trial.batch = models.conditioned(row, unconditioned, dtype);
    const Tensors probed = trial.probed(models.probes(row, dtype).step, level);
    std::map<std::string, at::Tensor> results{{"output", probed[0].narrow(1, 0, row.process.shape[0]).cpu()}};
    if (probed[1].defined()) results["gradient"] = probed[1].cpu();
    return results;
  };
  const auto summary = [](const at::Tensor& errors) -> Json {
    return {{"median", errors.median().item<double>()}, {"worst", errors.max().item<double>()}};
  };
  Json levels = Json::array(), errors;
  std::map<std::string, Tensors> all;
  // One precision at a time holds the device, for as many levels as a gibibyte of results.
  const int64_t level_bytes = 8 * trial.batch.size() * c10::multiply_integers(row.process.shape);
  for (std::span rest(row.process.schedule); !rest.empty();) {
    const auto some = rest.first(std::clamp<size_t>((1 << 30) / level_bytes, 1, rest.size()));
    rest = rest.subspan(some.size());
    std::vector<std::map<std::string, at::Tensor>> narrow;
    for (const Level& level : some) narrow.push_back(step(level, precision));
    models.unload();
    for (size_t i = 0; i < some.size(); ++i) {
      Json& own = levels.emplace_back(Json{{"timestep", some[i].timestep}});
      for (const auto& [name, exact] : step(some[i], at::kFloat))
        own[name] =
            summary(all[name].emplace_back(relative_errors(narrow[i].at(name), exact).nan_to_num(1e9, 1e9)));
    }
    models.unload();
  }
  for (const auto& [name, each] : all) errors[name] = summary(at::cat(each));
  errors["levels"] = levels;
  return errors;
}

}  // namespace ballast
