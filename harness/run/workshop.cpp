#include "harness/run/workshop.h"

#include <optional>

#include "cluster/stop.h"
#include "harness/run/memory_fit.h"
#include "sampler/finite.h"

namespace ballast {

at::Tensor Networks::sample_at_once(const PlannedRow& row, const Batch& batch) {
  GuidedDiffusion method = models.method(row.settings, row.precision);
  std::optional<GuidedDiffusion> exact;
  std::function<Method&()> in_float32;
  if (row.precision != at::kFloat)
    in_float32 = [&]() -> Method& { return exact.emplace(models.method(row.settings, at::kFloat)); };
  const auto [images, redone] =
      sample_finite(method, in_float32, models.conditioned(row.settings, batch, row.precision),
                    [](const StepView&) { carry_on(); });
  if (redone > 0)
    fmt::print(stderr, "{}: {} of {} samples overflowed, and were made in float32\n", row.settings.name,
               redone, batch.size());
  return to_bytes(row.settings, images);
}

at::Tensor Networks::sample(const PlannedRow& row, const Batch& batch) {
  configure_arithmetic(row.settings.deterministic);
  models.networks.expect(row.record.at("weights"));
  int64_t& slice = fitting_batches_.emplace(row.images, batch.size()).first->second;
  return sample_within_memory(
      batch, slice, row.settings.deterministic ? batch.size() : 1,
      [&](const Batch& part) { return sample_at_once(row, part); }, [this] { models.unload(); });
}

Activations Networks::extract(const PlannedRow& row, const at::Tensor& images) {
  configure_arithmetic(row.settings.deterministic);
  try {
    return extractor(row.settings.scoring.extractor).extract(images);
  } catch (const c10::OutOfMemoryError&) {
    models.unload();
    int64_t& slice = fitting_batches_.emplace(row.images, images.size(0)).first->second;
    if (!row.settings.deterministic) slice = (slice + 1) / 2;
    return extractor(row.settings.scoring.extractor).extract(images);
  }
}

const Extractor& Networks::extractor(const ExtractorSettings& settings) {
  auto& loaded =
      extractors_[settings.kind + settings.weights.path.string() + to_text(describe(settings.input))];
  if (!loaded)
    loaded = load_extractor(settings.kind, settings.weights.path, models.networks.device(), settings.input);
  return *loaded;
}

}  // namespace ballast
