#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "harness/experiment/experiment.h"
#include "harness/run/image_set.h"
#include "harness/run/job.h"
#include "harness/run/workshop.h"
#include "metrics/extractor.h"
#include "metrics/score.h"

namespace ballast {

/// Scores samples against one reference with one extractor. All of it is collective.
class Yardstick {
 public:
  /// Extracts the reference, or takes its activations from the cache. `extractor` outlives this object, and
  /// may be null if both sides are statistics alone.
  Yardstick(Job& job, const ScoringSettings& settings, const Extractor* extractor, ScoreOptions options = {});

  /// The activations of `set`, with its stored statistics where those suit the extractor.
  Population measure(const ImageSet& set, std::vector<std::string>& notes) const;

  /// `labels` may be undefined. Adds to `record` what the figures rest on.
  Scores score(Population samples, const at::Tensor& labels, Json& record);

 private:
  Activations cached_activations(const ImageSet& set, const std::filesystem::path& folder) const;
  void add_statistics(Population& population, const ImageSet& set, std::vector<std::string>& notes) const;

  Job& job_;
  const Extractor* extractor_;
  std::vector<std::string> notes_;
  Json description_;
  std::unique_ptr<Scorer> scorer_;
};

/// Makes each distinct yardstick once.
class Yardsticks {
 public:
  explicit Yardsticks(Job& job, Networks& networks) : job_(job), networks_(networks) {}
  Yardstick& operator[](const ScoringSettings& settings);

 private:
  Job& job_;
  Networks& networks_;
  std::map<std::string, Yardstick> made_;
};

}  // namespace ballast
