#include "harness/run/checkups.h"

#include <ATen/Context.h>
#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/full.h>
#include <ATen/ops/tensor.h>

#include "cluster/stop.h"
#include "formats/crop.h"
#include "formats/error.h"
#include "harness/experiment/names.h"
#include "harness/run/cost.h"
#include "harness/run/image_set.h"
#include "harness/run/workshop.h"
#include "sampler/trajectory.h"

namespace ballast {
namespace {

double relative_error(const at::Tensor& result, const at::Tensor& expected) {
  return ((result.cpu() - expected.cpu()).norm() / expected.cpu().norm()).item<double>();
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
  Trial(const RowSettings& row, ImageSource& images, at::Device device) : row_(row), device_(device) {
    const int64_t count = std::min<int64_t>(images.size(), row.process.shape[1] > 64 ? 4 : 16);
    auto bytes = at::cat(images.read(0, count)).to(at::kFloat);
    if (row.process.shape[0] == 1) bytes = bytes.mean(3, true);
    clean_ = channels_first(bytes / 127.5 - 1).contiguous().to(device);
    noise_ = noise_like(clean_.sizes(), device);
    const auto known = images.labels();
    const int64_t classes = std::max<int64_t>(row.labelling.classes, 1);
    labels_ = (known.defined() ? known.narrow(0, 0, count).remainder(classes)
                               : make_batch(0, count, {classes}, 0).labels)
                  .to(device);
    const Schedule& schedule = row.process.schedule;
    for (const size_t eighths : {3, 5, 7}) levels_.push_back(schedule[(schedule.size() - 1) * eighths / 8]);
  }

  [[nodiscard]] Tensors probed(const Probe& probe, const Level& level) const {
    carry_on();
    return probe({noised(level), labels_, level_of(level, row_.process.prediction, device_)});
  }

  /// The mean squared error of the predicted noise, and how far the true noise's regression on it is from 1.
  /// A denoiser that is told its own schedule has a slope of 1, however good it is.
  [[nodiscard]] std::pair<double, double> errors(const Probe& probe) const {
    double error = 0, worst_slope = 0;
    for (const Level& level : levels_) {
      const auto weights = estimate_weights(level, row_.process.prediction, false);
      const auto estimate = weights.from_x * noised(level) +
                            weights.from_output * probed(probe, level)[0].narrow(1, 0, clean_.size(1));
      const auto predicted =
          (noised(level) - std::sqrt(level.alpha_bar) * estimate) / std::sqrt(1 - level.alpha_bar);
      error += (predicted - noise_).square().mean().item<double>() / static_cast<double>(levels_.size());
      worst_slope = std::max(
          worst_slope, std::abs(((predicted * noise_).sum() / predicted.square().sum()).item<double>() - 1));
    }
    return {error, worst_slope};
  }

  [[nodiscard]] const Level& middle() const { return levels_[1]; }

 private:
  [[nodiscard]] at::Tensor noised(const Level& level) const {
    return std::sqrt(level.alpha_bar) * clean_ + std::sqrt(1 - level.alpha_bar) * noise_;
  }

  const RowSettings& row_;
  at::Device device_;
  at::Tensor clean_, noise_, labels_;
  Schedule levels_;
};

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

}  // namespace

std::vector<Finding> check_ops(at::Device device) {
  const AdmConfig config = denoiser_presets().at("fashion"), guide = classifier_presets().at("fashion");
  const auto x = noise_like({3, 1, 28, 28}, device);
  const auto step = [&](Placement placement) {
    at::manual_seed(0);
    const Weights weights = random_weights(placement);
    const auto unet = std::make_shared<UNet>(config, weights);
    const Probe probe = adm_probe(unet, std::make_shared<Classifier>(guide, weights), Guidance::kClean, {});
    const auto outputs = (placement.frozen ? replayed(probe, device)
                                           : probe)({x, make_batch(0, 3, {10}, 0).labels.to(device),
                                                     level_of({500, 0.5, 1}, Prediction::kNoise, device)});
    return Tensors{outputs[0].cpu(), outputs[1].cpu()};
  };
  const auto plain = step({.device = device, .frozen = false});
  std::vector<Finding> findings{
      {x.cpu().equal(noise_like(x.sizes(), at::kCPU)), "noise is the same as on a CPU"}};
  for (const auto& [dtype, allowed] : {std::pair{at::kFloat, 1e-4}, {at::kHalf, 1e-2}}) {
    if (!Placement{device, dtype}.fused()) continue;
    const auto fused = step({device, dtype});
    const double output = relative_error(fused[0], plain[0]), gradient = relative_error(fused[1], plain[1]);
    findings.push_back(
        {output < allowed && gradient < allowed,
         fmt::format("fused ops in {}: output off by {:.1e}, gradient by {:.1e} (allowed: {:.0e})",
                     name_of(dtype, kPrecisions), output, gradient, allowed)});
  }
  return findings;
}

std::vector<Finding> check_networks(const RowSettings& row, at::Device device) {
  const auto images = center_cropped(open_image_set(row.scoring.reference.path).images, row.process.shape[1]);
  if (images->size() == 0) return {{true, "not checked: the reference has no images"}};
  const Trial trial(row, *images, device);
  const Placement placement{
      device, row.precision == at::ScalarType::Undefined ? default_precision(device) : row.precision};
  const StateDict state = read_fitting_checkpoint(row.denoiser);
  const auto build = [&](const AdmConfig& config) {
    return std::make_shared<UNet>(config, Weights(state, placement));
  };
  const auto errors = [&](const AdmConfig& config) {
    return trial.errors(adm_probe(build(config), nullptr, Guidance::kNone, row.denoiser_label));
  };

  // Predicting nothing would give an error of 1.
  const auto [error, slope] = errors(row.denoiser.config);
  std::vector<Finding> findings{
      {error < 0.25 && slope < 0.05,
       fmt::format("denoising error {:.4f}, with the noise's size off by {:.1f}%", error, 100 * slope)}};
  if (!findings[0].sound) findings[0].text += "; check the denoiser's schedule, prediction and weights";
  for (const auto& [name, config] : other_readings(row.denoiser.config)) {
    const double other = errors(config).first;
    if (other < 0.97 * error)
      findings.push_back({false, fmt::format("denoiser.{} would lower that error to {:.4f}", name, other)});
  }
  if (row.guidance == Guidance::kNone) return findings;

  const auto classifier =
      std::make_shared<Classifier>(row.guide.config, Weights(read_fitting_checkpoint(row.guide), placement));
  const auto gradient = trial.probed(
      adm_probe(build(row.denoiser.config), classifier, row.guidance, row.denoiser_label), trial.middle())[1];
  const auto sizes = gradient.to(at::kDouble).square().flatten(1).mean(1).sqrt();
  const auto least = sizes.min().item<double>(), most = sizes.max().item<double>();
  findings.push_back(
      {least > 0 && std::isfinite(most),
       fmt::format("the guide's gradient has an rms from {:.1e} to {:.1e}; it must be finite and not zero",
                   least, most)});
  return findings;
}

}  // namespace ballast
