#include "harness/run/trace.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/tensor.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "cluster/stop.h"
#include "harness/run/memory_fit.h"
#include "harness/store/shard.h"

namespace ballast {
namespace {

constexpr size_t kFrames = 10;

std::set<int64_t> frames_of(size_t steps) {
  std::set<int64_t> frames;
  for (size_t frame = 0; frame < kFrames; ++frame)
    frames.insert(static_cast<int64_t>(frame * (steps - 1) / (kFrames - 1)));
  return frames;
}

/// Follows the first `count` samples of one batch.
class Tracer {
 public:
  Tracer(const RowSettings& row, int64_t count, ImageMap decode)
      : row_(row),
        count_(count),
        decode_(std::move(decode)),
        frames_(frames_of(row.process.schedule.size())) {}

  void operator()(const StepView& view) {
    carry_on();
    if (!view.ends_step) return;
    const bool guided = view.gradient.defined();
    const auto raw = follow("raw", view.gradient),
               filtered = follow("filtered", guided ? view.shaped_gradient : at::Tensor());
    follow("estimate", view.at_estimate);
    series_["norm_raw"].push_back((raw * std::abs(row_.process.rule.scale)).to(at::kFloat));
    series_["norm_filtered"].push_back((filtered * std::abs(row_.process.rule.scale)).to(at::kFloat));
    if (!frames_.contains(static_cast<int64_t>(view.step))) return;
    series_["states"].push_back(picture(view.x));
    series_["estimates"].push_back(picture(view.estimate));
    if (guided && view.second_moment.defined())
      series_["second_moment"].push_back(own(view.second_moment).mean(1).cpu());
  }

  [[nodiscard]] Arrays arrays() const {
    Arrays arrays;
    for (const auto& [name, values] : series_) arrays[name] = at::stack(values, 1);
    return arrays;
  }

 private:
  [[nodiscard]] at::Tensor own(const at::Tensor& batch) const { return batch.narrow(0, 0, count_); }

  [[nodiscard]] at::Tensor picture(const at::Tensor& batch) const {
    return to_bytes(row_, decode_ ? decode_(own(batch)) : own(batch)).cpu();
  }

  /// Notes the cosine with the step before, and returns the norms. NaN stands for what there is not.
  at::Tensor follow(const std::string& name, const at::Tensor& gradient) {
    const auto now = gradient.defined() ? own(gradient).flatten(1).cpu().to(at::kDouble)
                                        : at::tensor(std::nan("")).expand({count_, 1});
    auto norm = now.norm(2, 1);
    const auto direction = now / norm.unsqueeze(1), before = std::exchange(directions_[name], direction);
    series_["cosine_" + name].push_back(
        (before.defined() ? (before * direction).sum(1) : norm * std::nan("")).to(at::kFloat));
    return norm;
  }

  const RowSettings& row_;
  int64_t count_;
  ImageMap decode_;
  std::set<int64_t> frames_;
  Arrays directions_;
  std::map<std::string, Tensors> series_;
};

Arrays traced(Models& models, const PlannedRow& row, const Batch& batch, int64_t count) {
  const RowSettings& settings = row.settings;
  Tracer tracer(settings, count,
                settings.decoder
                    ? models.networks.decoder(*settings.decoder, settings.latent_scale, row.precision)
                    : ImageMap());
  models.method(settings, row.precision)
      .sample(models.conditioned(settings, batch, row.precision), std::ref(tracer));
  return tracer.arrays();
}

}  // namespace

void write_trace(const std::filesystem::path& path, Models& models, const PlannedRow& row) {
  const RowSettings& settings = row.settings;
  const int64_t wanted = std::min(settings.traced, settings.samples);
  std::vector<Arrays> parts;
  // Whole batches, since another size would round differently and give other images.
  int64_t slice = row.batch;
  const auto follow = [&] {
    parts.clear();
    for (int64_t first = 0; first < wanted; first += slice) {
      const Batch batch = make_batch(first, slice, settings.labelling, settings.process.seed);
      parts.push_back(traced(models, row, batch, std::min(slice, wanted - first)));
    }
  };
  halve_until_it_fits(slice, settings.deterministic ? row.batch : 1, follow, [&] { models.unload(); });

  std::vector<int64_t> timesteps;
  for (const Level& level : settings.process.schedule) timesteps.push_back(level.timestep);
  const auto frames = frames_of(timesteps.size());
  Arrays arrays = concatenate(parts);
  arrays.insert({{"timesteps", at::tensor(timesteps)},
                 {"frames", at::tensor(std::vector(frames.begin(), frames.end()))}});
  Hdf5File::create(path, [&](Hdf5File& file) {
    for (const auto& [name, values] : arrays) file.write(name, values);
  });
}

}  // namespace ballast
