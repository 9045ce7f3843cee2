#include "harness/run/workshop.h"

#include <ATen/ops/cat.h>

#include "cluster/stop.h"
#include "harness/run/memory_fit.h"

namespace ballast {

Sampler Networks::sampler(const RowSettings& row, at::ScalarType precision) {
  // The conditions are made in the same precision, since they may be what overflowed.
  return [this, &row, precision](const Batch& batch) {
    GuidedDiffusion method = models.method(row, precision);
    return method.sample(models.conditioned(row, batch, precision), [](const StepView&) { carry_on(); });
  };
}

int64_t Networks::fitting_batch(const PlannedRow& row) {
  if (models.networks.device().is_cpu()) return row.batch;
  const auto key = fmt::format("{} {} {}", probe_key(row.settings, row.precision),
                               row.settings.scoring.extractor.kind, row.batch);
  if (fitting_batches_.contains(key)) return fitting_batches_.at(key);
  models.networks.expect(row.record.at("weights"));
  // The last steps, since a method may take another network only there.
  RowSettings trial = row.settings;
  Schedule& schedule = trial.process.schedule;
  schedule.erase(schedule.begin(), schedule.end() - std::min<int64_t>(std::ssize(schedule), 2));
  int64_t batch = row.batch;
  const auto sample_and_extract = [&] {
    const auto images =
        sampler(trial, row.precision)(make_batch(0, batch, trial.labelling, trial.process.seed));
    if (trial.scoring.has_reference())
      (void)extractor(trial.scoring.extractor).extract(to_bytes(trial, images));
  };
  halve_until_it_fits(batch, 1, sample_and_extract, [this] { models.unload(); });
  return fitting_batches_[key] = batch;
}

FiniteImages Networks::sample(const PlannedRow& row, const Batch& batch) {
  const RowSettings& settings = row.settings;
  models.networks.expect(row.record.at("weights"));
  Sampler in_float32;
  if (row.precision != at::kFloat) {
    // Its networks may have no room beside the others.
    in_float32 = [&](const Batch& one) {
      at::Tensor image;
      int64_t size = 1;
      halve_until_it_fits(
          size, 1, [&] { image = sampler(settings, at::kFloat)(one); }, [this] { models.unload(); });
      return image;
    };
  }
  int64_t& slice = slices_.emplace(row.images, batch.size()).first->second;
  FiniteImages made;
  const auto sample_slices = [&] {
    Tensors parts;
    made.redone.clear();
    for (int64_t first = 0; first < batch.size(); first += slice) {
      const auto [images, redone] =
          sample_finite(sampler(settings, row.precision), in_float32, batch.slice(first, first + slice));
      parts.push_back(to_bytes(settings, images));
      made.redone.insert(made.redone.end(), redone.begin(), redone.end());
    }
    made.images = at::cat(parts);
  };
  halve_until_it_fits(slice, settings.deterministic ? batch.size() : 1, sample_slices,
                      [this] { models.unload(); });
  return made;
}

Activations Networks::extract(const PlannedRow& row, const at::Tensor& images) {
  configure_arithmetic(row.settings.deterministic);
  try {
    return extractor(row.settings.scoring.extractor).extract(images);
  } catch (const c10::OutOfMemoryError&) {
    models.unload();
    int64_t& slice = slices_.emplace(row.images, images.size(0)).first->second;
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
