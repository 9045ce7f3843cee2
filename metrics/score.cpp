#include "metrics/score.h"

#include <ATen/ops/zeros.h>

#include <algorithm>
#include <array>
#include <limits>

#include "formats/error.h"
#include "metrics/frechet.h"
#include "metrics/full_precision.h"
#include "metrics/inception_score.h"
#include "metrics/interval.h"
#include "metrics/kernel.h"
#include "metrics/manifold.h"
#include "metrics/population.h"
#include "metrics/statistics.h"

namespace ballast {
namespace {

using namespace scoring;

constexpr int64_t kCpuBlock = 1000, kGpuBlock = 5000;
constexpr int64_t kFewestForSoundIntervals = 100;

/// A metric that can be computed. It has no interval when the samples are statistics alone.
struct Job {
  std::string metric;
  MetricRange range;
  std::function<Jackknife()> compute;
};

/// The metrics to compute, and the notes on them and on those left out.
struct Plan {
  std::vector<Job> jobs;
  std::vector<std::string> notes;

  /// Whether `side` has the images that `metric` needs. If not, a note says so.
  bool enough(std::string_view metric, const char* side, const at::Tensor& activations, int64_t needed) {
    if (rows_of(activations) >= needed) return true;
    notes.push_back(fmt::format("{} is left out: it needs {} or more {} images, and has {}", metric, needed,
                                side, rows_of(activations)));
    return false;
  }
};

/// What one side offers to a Frechet distance.
struct Moments {
  at::Tensor features;
  Statistics stored;

  [[nodiscard]] bool is_stored() const { return stored.mean.defined(); }
  [[nodiscard]] bool exists() const { return is_stored() || features.defined(); }
  [[nodiscard]] std::string source() const {
    return is_stored() ? "stored statistics" : fmt::format("{} images", rows_of(features));
  }
};

std::optional<Frechet> prepare_frechet(const Moments& reference) {
  if (reference.is_stored()) return Frechet(reference.stored);
  if (rows_of(reference.features) >= 2) return Frechet(statistics_of(reference.features));
  return std::nullopt;
}

Jackknife frechet_of(const Frechet& frechet, const Moments& samples, int64_t strata) {
  auto result = rows_of(samples.features) >= 2 ? frechet.jackknife(samples.features, strata) : Jackknife{};
  if (samples.is_stored()) result.value = frechet.distance(samples.stored);
  return result;
}

void plan_frechet(Plan& plan, const char* metric, const std::optional<Frechet>& frechet,
                  const Moments& reference, const Moments& samples, int64_t strata) {
  if (!reference.exists() || !samples.exists()) {
    plan.notes.push_back(fmt::format("{} is left out: there are no features or statistics for it in the {}",
                                     metric, samples.exists() ? "reference" : "samples"));
    return;
  }
  if (!samples.is_stored() && !plan.enough(metric, "sample", samples.features, 2)) return;
  if (!frechet) {
    plan.enough(metric, "reference", reference.features, 2);
    return;
  }
  plan.jobs.push_back({metric, MetricRange::kNonNegative, [&prepared = *frechet, samples, strata] {
                         return frechet_of(prepared, samples, strata);
                       }});
  if (reference.is_stored() || samples.is_stored()) {
    plan.notes.push_back(fmt::format("{} compares the samples' {} with the reference's {}", metric,
                                     samples.source(), reference.source()));
  }
  for (const auto& [side, moments] : {std::pair{"sample", samples}, {"reference", reference}}) {
    if (moments.is_stored() || moments.features.size(0) > moments.features.size(1)) continue;
    plan.notes.push_back(fmt::format("{} has {} {} images for {} dimensions: not comparable with 50K figures",
                                     metric, moments.features.size(0), side, moments.features.size(1)));
  }
}

Jackknife accuracy(const at::Tensor& logits, const at::Tensor& labels) {
  return mean_of(logits.argmax(1).cpu().eq(labels.cpu()));
}

void plan_accuracy(Plan& plan, const Population& samples) {
  const auto &logits = samples.activations.logits, &labels = samples.labels;
  if (!labels.defined()) return;
  if (!logits.defined()) {
    plan.notes.emplace_back("accuracy is left out: there are no logits");
  } else if (labels.min().item<int64_t>() < 0 || labels.max().item<int64_t>() >= logits.size(1)) {
    plan.notes.push_back(
        fmt::format("accuracy is left out: the labels run from {} to {}, but the extractor has {} classes",
                    labels.min().item<int64_t>(), labels.max().item<int64_t>(), logits.size(1)));
  } else {
    plan.jobs.push_back({"accuracy", MetricRange::kProportion, [=] { return accuracy(logits, labels); }});
  }
}

/// Each job is done by one worker and handed to the rest, so all hold the same bits whatever their hardware.
std::vector<Estimate> run(const std::vector<Job>& jobs, const Population& samples, const Share& share,
                          at::Device device) {
  enum Column { kValue, kLow, kHigh, kResolution, kHasInterval, kInfluence };
  if (jobs.empty()) return {};
  auto table = at::zeros({std::ssize(jobs), kInfluence + rows_of(samples.activations.pool)}, at::kDouble);
  for (int64_t n = 0; n < std::ssize(jobs); ++n) {
    if (!share.owns(n)) continue;
    const auto jackknife = jobs[n].compute();
    auto* row = table[n].data_ptr<double>();
    row[kValue] = jackknife.value;
    if (jackknife.first.defined()) {
      Estimate estimate{.value = jackknife.value,
                        .influence = influence_of(jackknife, samples.strata),
                        .resolution = jackknife.resolution};
      set_interval(estimate, jobs[n].range, jackknife.curve);
      std::ranges::copy(std::array{estimate.low, estimate.high, estimate.resolution, 1.0}, row + kLow);
      table[n].slice(0, kInfluence).copy_(estimate.influence);
    }
    share.between_blocks();
  }
  table = table.to(device);
  share.sum(table);
  table = table.cpu();

  std::vector<Estimate> estimates;
  for (int64_t n = 0; n < std::ssize(jobs); ++n) {
    constexpr double kUnknown = std::numeric_limits<double>::quiet_NaN();
    const auto* row = table[n].const_data_ptr<double>();
    estimates.push_back(row[kHasInterval] == 0
                            ? Estimate{jobs[n].metric, row[kValue], kUnknown, kUnknown}
                            : Estimate{jobs[n].metric, row[kValue], row[kLow], row[kHigh],
                                       table[n].slice(0, kInfluence).clone(), row[kResolution]});
  }
  return estimates;
}

at::Device device_of(const Population& population) {
  for (const auto& tensor : {population.activations.pool, population.pool.mean}) {
    if (tensor.defined()) return tensor.device();
  }
  return at::kCPU;
}

}  // namespace

struct Scorer::Prepared {
  Protocol protocol;
  Share share;
  at::Device device;
  int64_t block;
  bool fid_infinity;
  Population reference;
  std::optional<Frechet> pool, spatial;
  Neighbourhood neighbours;  ///< Empty for statistics alone.
};

Scorer::Scorer(Population reference, Protocol protocol, Share share, ScoreOptions options) {
  TORCH_CHECK(options.block >= 0 && share.index >= 0 && share.index < share.count, "bad block size or share");
  const FullPrecision full_precision;
  const auto device = options.device.value_or(device_of(reference));
  const int64_t block = options.block > 0 ? options.block : device.is_cpu() ? kCpuBlock : kGpuBlock;
  reference.labels.reset();
  reference.activations.logits.reset();
  reference = checked(std::move(reference), "the reference", device);
  const auto& features = reference.activations.pool;
  auto neighbours =
      features.defined() ? find_neighbours(Points(features, protocol), block, share) : Neighbourhood{};
  prepared_ = std::make_unique<Prepared>(
      Prepared{protocol, std::move(share), device, block, options.fid_infinity, reference,
               prepare_frechet({features, reference.pool}),
               prepare_frechet({reference.activations.spatial, reference.spatial}), std::move(neighbours)});
}

Scorer::~Scorer() = default;

Scores Scorer::score(const Population& given) const {
  const FullPrecision full_precision;
  const Prepared& with = *prepared_;
  const auto samples = checked(given, "the samples", with.device);
  require_same_widths(with.reference, samples);
  const auto &features = samples.activations.pool, &logits = samples.activations.logits;
  const auto& reference_features = with.reference.activations.pool;

  Neighbourhood neighbours;
  Encounters encounters;
  if (features.defined() && reference_features.defined()) {
    neighbours = find_neighbours(Points(features, with.protocol), with.block, with.share);
    encounters = find_encounters(with.neighbours, neighbours, with.block, with.share);
  }

  Plan plan;
  const auto plan_pairwise = [&](int64_t fewest_samples, int64_t fewest_references, Job job) {
    if (plan.enough(job.metric, "sample", features, fewest_samples) &&
        plan.enough(job.metric, "reference", reference_features, fewest_references)) {
      plan.jobs.push_back(std::move(job));
    }
  };
  plan_frechet(plan, "fid", with.pool, {reference_features, with.reference.pool}, {features, samples.pool},
               samples.strata);
  plan_frechet(plan, "sfid", with.spatial, {with.reference.activations.spatial, with.reference.spatial},
               {samples.activations.spatial, samples.spatial}, samples.strata);
  plan_pairwise(1, kManifoldNeighbour + 1,
                {"precision", MetricRange::kProportion, [&] { return precision(encounters); }});
  plan_pairwise(kManifoldNeighbour + 1, 1,
                {"recall", MetricRange::kProportion, [&] { return recall(encounters, neighbours); }});
  if (features.defined() && !logits.defined()) {
    plan.notes.emplace_back("inception_score is left out: there are no logits");
  } else if (plan.enough("inception_score", "sample", logits, 2)) {
    plan.jobs.push_back(
        {"inception_score", MetricRange::kFromOne, [&] { return inception_score(logits, with.protocol); }});
  }
  plan_pairwise(2, 2, {"kid", MetricRange::kAny, [&] {
                         return kernel_distance(features, neighbours.kernel_sums, encounters.kernel_sums,
                                                with.neighbours.kernel_sums, samples.strata);
                       }});
  plan_pairwise(2, kDensityNeighbour + 1,
                {"density", MetricRange::kNonNegative, [&] { return density(encounters); }});
  plan_pairwise(2, kDensityNeighbour + 1,
                {"coverage", MetricRange::kProportion, [&] { return coverage(encounters, neighbours); }});
  plan_accuracy(plan, samples);
  if (with.fid_infinity && with.pool &&
      plan.enough("fid_infinity", "sample", features, Frechet::kFewestToExtrapolate)) {
    plan.jobs.push_back({"fid_infinity", MetricRange::kAny,
                         [&frechet = *with.pool, &features] { return frechet.extrapolate(features); }});
  }

  if (encounters.holds.defined() && (with.reference.pool.mean.defined() || samples.pool.mean.defined())) {
    plan.notes.push_back(
        fmt::format("precision, recall, kid, density and coverage compare the samples' {} images with the "
                    "reference's {} images",
                    features.size(0), reference_features.size(0)));
  }
  if (features.defined() && features.size(0) < kFewestForSoundIntervals) {
    plan.notes.push_back(fmt::format("intervals are rough below {} samples", kFewestForSoundIntervals));
  }
  return {run(plan.jobs, samples, with.share, with.device), std::move(plan.notes)};
}

}  // namespace ballast
