#pragma once

#include <cstddef>

#include "sampler/schedule.h"
#include "sampler/update_job.h"

namespace ballast {

enum class Prediction { kNoise, kV, kClean };
enum class Variance { kLearned, kFixedLarge, kFixedSmall };

EstimateWeights estimate_weights(const Level& level, Prediction prediction, bool clamp);

struct Solver {
  enum class Kind { kDdpm, kDdim };
  Kind kind = Kind::kDdpm;
  Variance variance = Variance::kLearned;  ///< DDPM's.
  double eta = 0;                          ///< DDIM's.

  /// `step` counts from 0.
  [[nodiscard]] SolverWeights weights(const Schedule& schedule, size_t step) const;
};

}  // namespace ballast
