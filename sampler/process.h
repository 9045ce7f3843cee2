#pragma once

#include <cstdint>
#include <vector>

#include "sampler/gradient_rule.h"
#include "sampler/schedule.h"
#include "sampler/solver.h"

namespace ballast {

/// The paper's method, or one of those that it is compared with. docs/method.md has their formulas.
struct Technique {
  enum class Kind { kPaper, kEdDpm, kFreedom, kPlugAndPlay, kUniversal, kDps, kTfg };
  Kind kind = Kind::kPaper;

  /// Time travel: a step whose timestep lies in the window is taken this often, with re-noising between.
  int passes = 1;
  int window_first = 0, window_last = 1 << 30;

  [[nodiscard]] int passes_at(const Level& level) const {
    return level.timestep >= window_first && level.timestep <= window_last ? passes : 1;
  }

  /// Steps on the clean estimate alone: Universal Guidance's Adam, or TFG's ascent. `rate` is Adam's, TFG's
  /// μ, or that of Plug-and-Play's Adamax.
  int refinements = 0;
  double rate = 0;

  double rho = 2, sigma = 0.1;  ///< TFG's ρ and σ.
  int smoothing_draws = 1;      ///< TFG's.
  int denoise_below = 0;        ///< Plug-and-Play ends with unguided steps from this timestep.
};

struct Process {
  std::vector<int64_t> shape;  ///< {C, H, W}
  Schedule schedule;
  Prediction prediction = Prediction::kNoise;
  bool clamp = true;  ///< The solver's clean estimate. Only DPS and TFG clamp the guide's too.
  Solver solver;
  GradientRule rule;
  uint64_t seed = 0;
  Technique technique;
  Schedule training;  ///< Every training timestep. Only Plug-and-Play needs it.
};

}  // namespace ballast
