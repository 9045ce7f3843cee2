#include "harness/run/workshop.h"

#include <ATen/ops/full_like.h>

#include <optional>

#include "cluster/gpu.h"
#include "cluster/stop.h"
#include "harness/run/digests.h"
#include "harness/run/memory_fit.h"
#include "sampler/finite.h"
#include "sampler/guided_diffusion.h"

namespace ballast {
namespace {

std::string network_key(const NetworkSettings& settings, at::ScalarType dtype) {
  return settings.weights.path.string() + to_text(describe(settings)) + c10::toString(dtype);
}

}  // namespace

Probe adm_probe(std::shared_ptr<const UNet> denoiser, std::shared_ptr<const Classifier> classifier,
                Guidance guidance, std::optional<int64_t> label) {
  return make_probe(
      [unet = std::move(denoiser), label](const at::Tensor& x, const at::Tensor& timesteps,
                                          const at::Tensor& labels) {
        return (*unet)(x, timesteps, label ? at::full_like(labels, *label) : labels);
      },
      classifier_guide(
          [guide = std::move(classifier)](const at::Tensor& images, const at::Tensor& timesteps) {
            return (*guide)(images, timesteps).logits;
          }),
      guidance);
}

template <class Network>
std::shared_ptr<const Network> Networks::network(const PlannedRow& row, const NetworkSettings& settings,
                                                 at::ScalarType dtype) {
  auto& loaded = networks_[network_key(settings, dtype)];
  if (!loaded) {
    const StateDict state = read_fitting_checkpoint(settings);
    const Weights::Source source = [&](const std::string& name, at::IntArrayRef) {
      carry_on();
      return state.at(name);
    };
    auto network = std::make_shared<Network>(settings.config, Weights(source, {device_, dtype}));
    if (file_stamp(settings.weights.path) !=
        row.record.at("weights").at(settings.section()).at("stamp").get<std::string>()) {
      throw std::runtime_error(settings.weights.path.string() +
                               " has changed since this job began; start it again");
    }
    loaded = std::move(network);
  }
  return std::static_pointer_cast<const Network>(loaded);
}

Probe Networks::probe(const PlannedRow& row, at::ScalarType dtype) {
  const RowSettings& settings = row.settings;
  std::string key = fmt::format("{} {} {} ", static_cast<int>(settings.guidance),
                                settings.denoiser_label.value_or(-1), settings.deterministic);
  for (const auto* network : settings.networks()) key += network_key(*network, dtype);
  Probe& probe = probes_[key];
  if (!probe) {
    const auto classifier =
        settings.guidance == Guidance::kNone ? nullptr : network<Classifier>(row, settings.guide, dtype);
    probe = replayed(adm_probe(network<UNet>(row, settings.denoiser, dtype), classifier, settings.guidance,
                               settings.denoiser_label),
                     device_);
  }
  return probe;
}

at::Tensor Networks::sample_at_once(const PlannedRow& row, const Batch& batch) {
  GuidedDiffusion method(row.settings.process, probe(row, row.precision), device_);
  std::optional<GuidedDiffusion> exact;
  std::function<Method&()> in_float32;
  if (row.precision != at::kFloat) {
    in_float32 = [&]() -> Method& {
      return exact.emplace(row.settings.process, probe(row, at::kFloat), device_);
    };
  }
  const auto [images, redone] = sample_finite(method, in_float32, batch, [](const StepView&) { carry_on(); });
  if (redone > 0)
    fmt::print(stderr, "{}: {} of {} samples overflowed, and were made in float32\n", row.settings.name,
               redone, batch.size());
  return to_bytes(images);
}

at::Tensor Networks::sample(const PlannedRow& row, const Batch& batch) {
  configure_arithmetic(row.settings.deterministic);
  int64_t& slice = fitting_batches_.emplace(row.images, batch.size()).first->second;
  return sample_within_memory(
      batch, slice, row.settings.deterministic ? batch.size() : 1,
      [&](const Batch& part) { return sample_at_once(row, part); }, [this] { unload(); });
}

Activations Networks::extract(const PlannedRow& row, const at::Tensor& images) {
  configure_arithmetic(row.settings.deterministic);
  try {
    return extractor(row.settings.scoring.extractor).extract(images);
  } catch (const c10::OutOfMemoryError&) {
    unload();
    int64_t& slice = fitting_batches_.emplace(row.images, images.size(0)).first->second;
    if (!row.settings.deterministic) slice = (slice + 1) / 2;
    return extractor(row.settings.scoring.extractor).extract(images);
  }
}

const Extractor& Networks::extractor(const ExtractorSettings& settings) {
  auto& loaded = extractors_[settings.kind + settings.weights.path.string()];
  if (!loaded) loaded = load_extractor(settings.kind, settings.weights.path, device_);
  return *loaded;
}

void Networks::unload() {
  probes_.clear();
  networks_.clear();
  if (device_.is_cuda()) release_cached_gpu_memory();
}

}  // namespace ballast
