// FID at fewer samples, from stored activations. No network is loaded.
#include "formats/arrays.h"
#include "harness/experiment/catalog.h"
#include "harness/report/figures.h"
#include "harness/report/stored.h"
#include "harness/run/digests.h"
#include "harness/store/series.h"
#include "metrics/statistics.h"

namespace ballast::report {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kFewestSamples = 4, kLargestDivisor = 16;

/// As the row's own scoring chose them: the reference's stored statistics if they fit, else its activations.
Statistics reference_statistics(const Json& record, int64_t width) {
  const fs::path path = record.at("reference").get<std::string>();
  const std::string digest = record.at("reference_sha256");
  if (fs::is_regular_file(path) && cached_digest(path) == digest) {
    auto stored = read_npz(path, {"mu", "sigma"});
    if (stored.size() == 2 && stored["mu"].numel() == width) return {stored["mu"], stored["sigma"]};
  }
  Series cached(activations_cache(digest, record.at("activations")));
  const int64_t images = record.at("reference_images");
  if (images < 2 || cached.count_below(images) < images)
    throw std::runtime_error("the reference's activations are not in this machine's cache");
  return statistics_of(cached.read(0, images).at("pool"));
}

Json compute_curve(const Stored& stored) {
  const Json& record = stored.record;
  const int64_t samples = record.at("samples");
  if (samples < 2 * kFewestSamples) throw std::runtime_error("there are too few samples");
  Series series(stored.store.activations(record));
  if (series.count_below(samples) < samples) throw std::runtime_error("the run's activations are not here");
  const at::Tensor features = series.read(0, samples).at("pool");
  if (features.size(1) > 1000)
    fmt::print(stderr, "Computing FID at fewer samples for {}, once\n", to_text(record.at("name")));
  // Given statistics alone, a scorer skips the costly metrics of neighbours.
  const Scorer scorer({.pool = reference_statistics(record, features.size(1))}, Protocol::kExact, {},
                      {.device = at::kCPU});
  const Json settings = record.value("settings", Json::object());
  const int64_t strata = settings.value("labels", "") == "cyclic" ? settings.value("classes", 0) : 0;

  Json curve = Json::array();
  for (int64_t divisor = kLargestDivisor; divisor >= 1; divisor /= 2) {
    int64_t count = samples / divisor;
    // Whole cycles keep the classes balanced.
    if (divisor > 1 && strata > 0 && count > strata) count -= count % strata;
    if (count < kFewestSamples) continue;
    const Scores scores = scorer.score(
        {.activations = {features.narrow(0, 0, count)}, .strata = strata > 1 && count > strata ? strata : 0});
    const Estimate& fid = scores.estimates.at(0);
    curve.push_back({count, fid.value, fid.low, fid.high});
  }
  // The last point is the row's own FID, which shows that the same reference was found.
  const double recorded = record.at("metrics").at("fid").at("value");
  if (std::abs(curve.back()[1].get<double>() - recorded) > 1e-3 * (1 + recorded))
    throw std::runtime_error("the statistics that it was scored with are not here");
  return curve;
}

Json cached_curve(const Stored& stored) {
  const Json& record = stored.record;
  const fs::path path =
      cache_folder() / "curves" /
      (short_hash({record.at("id"), record.at("samples"), record.at("metrics").at("fid")}) + ".json");
  if (const Json cached = read_json(path); !cached.is_null()) return cached.at("curve");
  Json curve = compute_curve(stored);
  try {
    write_json(path, {{"curve", curve}});
  } catch (const std::system_error& error) {
    fmt::print(stderr, "FID at fewer samples is not cached: {}\n", error.what());
  }
  return curve;
}

}  // namespace

std::vector<PlotPoint> fid_by_samples(const Row& row) {
  const Stored& stored = *row.trials[0].stored;
  std::vector<PlotPoint> points;
  for (const Json& point :
       stored.record.contains("fid_by_samples") ? stored.record.at("fid_by_samples") : cached_curve(stored))
    points.push_back({point.at(0), point.at(1), point.at(2), point.at(3)});
  return points;
}

}  // namespace ballast::report
