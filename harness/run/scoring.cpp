#include "harness/run/scoring.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/zeros.h>

#include "formats/arrays.h"
#include "formats/digest.h"
#include "formats/error.h"
#include "harness/run/activations.h"
#include "harness/run/digests.h"
#include "harness/run/plan.h"
#include "harness/store/series.h"

namespace ballast {
namespace {

/// Empty unless the cache holds all `count` samples, undamaged.
Arrays read_cache(const std::filesystem::path& folder, int64_t count) try {
  return Series(folder).read(0, count);
} catch (const std::runtime_error&) {
  return {};
}

}  // namespace

Yardstick::Yardstick(Job& job, const ScoringSettings& settings, const Extractor* extractor,
                     ScoreOptions options)
    : job_(job), extractor_(extractor) {
  const ImageSet set = open_image_set(settings.reference.path);
  const Json hashes = Json::parse(job.world.from_leader([&] {
    if (!extractor) return to_text({set.digest(), "", nullptr});
    // The same script sees other features at another input size.
    const std::string digest = cached_digest(settings.extractor.weights.path);
    const bool scripted = settings.extractor.kind == "script";
    return to_text({set.digest(), extractor_key(settings.extractor),
                    scripted ? sha256(digest + to_text(describe(settings.extractor.input))) : digest});
  }));
  description_ = describe_scoring(settings);
  description_.update({{"extractor", extractor ? extractor->name() : "none"},
                       {"extractor_sha256", hashes[2]},
                       {"reference_sha256", hashes[0]},
                       {"reference_images", set.images->size()}});

  Population reference;
  if (extractor && set.images->size() > 0) {
    reference.activations = cached_activations(set, activations_cache(hashes[0], hashes[1]));
  }
  add_statistics(reference, set, notes_);
  options.device = job.device();
  scorer_ = std::make_unique<Scorer>(std::move(reference), settings.protocol, job.share(), options);
}

Activations Yardstick::cached_activations(const ImageSet& set, const std::filesystem::path& folder) const {
  // Rank 0 alone reads and writes the cache, which the hosts need not share.
  Activations activations =
      gather_activations(job_, job_.world.leads() ? read_cache(folder, set.images->size()) : Arrays{});
  if (activations.pool.defined()) return activations;
  activations = extract_activations(job_, *set.images, *extractor_);
  try {
    if (job_.world.leads()) save_activations(folder, activations, to_text(job_.origin()));
  } catch (const std::system_error& error) {
    job_.say(fmt::format("the reference's activations are not cached: {}", error.what()));
  }
  return activations;
}

void Yardstick::add_statistics(Population& population, const ImageSet& set,
                               std::vector<std::string>& notes) const {
  for (const auto& note : set.images->notes()) notes.push_back(set.path.filename().string() + ": " + note);
  if (!std::filesystem::is_regular_file(set.path)) return;
  auto stored = read_npz(set.path, {"mu", "sigma", "mu_s", "sigma_s"});
  if (extractor_ && stored.contains("mu")) {
    const at::Tensor& pool = population.activations.pool;
    const int64_t width =
        (pool.defined() ? pool : extractor_->extract(at::zeros({1, 32, 32, 3}, at::kByte)).pool).size(1);
    if (stored["mu"].numel() != width) {
      const auto misfit = fmt::format("its statistics have {} dimensions, and the {} extractor {}",
                                      stored["mu"].numel(), extractor_->name(), width);
      if (!pool.defined()) throw InputError("{} has no images, and {}", set.path.string(), misfit);
      notes.push_back(
          fmt::format("{}: only its images are used, since {}", set.path.filename().string(), misfit));
      return;
    }
  }
  population.pool = {stored["mu"], stored["sigma"]};
  population.spatial = {stored["mu_s"], stored["sigma_s"]};
}

Population Yardstick::measure(const ImageSet& set, std::vector<std::string>& notes) const {
  Population population;
  if (extractor_ && set.images->size() > 0)
    population.activations = extract_activations(job_, *set.images, *extractor_);
  add_statistics(population, set, notes);
  return population;
}

Scores Yardstick::score(Population samples, const at::Tensor& labels, Json& record) {
  if (labels.defined() && extractor_) {
    const int64_t classes = labels.max().item<int64_t>() + 1;
    if (classes > 1 && labels.equal(at::arange(labels.size(0), at::kLong).remainder(classes)))
      samples.strata = classes;
    if (extractor_->judged_classes() > 0) samples.labels = labels;
  }
  Scores scores = scorer_->score(samples);
  scores.notes.insert(scores.notes.begin(), notes_.begin(), notes_.end());
  record.update(description_);
  record["provenance"] = job_.provenance();
  return scores;
}

Yardstick& Yardsticks::operator[](const ScoringSettings& settings) {
  return made_
      .try_emplace(to_text(describe_scoring(settings)), job_, settings,
                   &networks_.extractor(settings.extractor))
      .first->second;
}

}  // namespace ballast
