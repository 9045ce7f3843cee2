#include "sampler/solver.h"

#include <algorithm>
#include <cmath>

namespace ballast {
namespace {

using std::sqrt;

float single(double value) { return static_cast<float>(value); }

/// Ho et al. (2020), with the mean shifted by Σ·G as in Dhariwal and Nichol's Algorithm 1.
SolverWeights ddpm(const Schedule& schedule, size_t step, Variance variance) {
  const Level& level = schedule[step];
  const bool last = step + 1 == schedule.size();
  const double a = level.alpha_bar, next = level.next_alpha_bar, beta = level.beta();
  // The last posterior variance is 0, so its logarithm is borrowed from the step before.
  const double least = schedule[last ? step - 1 : step].posterior_variance();
  const double fixed = variance == Variance::kLearned      ? 1
                       : variance == Variance::kFixedSmall ? level.posterior_variance()
                       : last                              ? least
                                                           : beta;
  return {.from_estimate = single(level.estimate_share()),
          .from_x = single((1 - next) * sqrt(1 - beta) / (1 - a)),
          .from_guidance = single(fixed),
          .deviation = last ? 0 : single(sqrt(fixed)),
          .learned = variance == Variance::kLearned,
          .log_least_variance = single(std::log(least)),
          .log_most_variance = single(std::log(beta))};
}

/// Song et al. (2021), with √(1 - ā)·G taken from the noise as in Dhariwal and Nichol's Algorithm 2.
SolverWeights ddim(const Level& level, double eta) {
  const double a = level.alpha_bar, next = level.next_alpha_bar;
  const double sigma = eta * sqrt(level.posterior_variance());
  const double direction = sqrt(std::max(1 - next - sigma * sigma, 0.0)), noise_ratio = level.deviation();
  return {.from_estimate = single(sqrt(next) - direction / noise_ratio),
          .from_x = single(direction / sqrt(1 - a)),
          .from_guidance = single((sqrt(next) * noise_ratio - direction) * sqrt(1 - a)),
          .deviation = single(sigma)};
}

}  // namespace

EstimateWeights estimate_weights(const Level& level, Prediction prediction, bool clamp) {
  const double a = level.alpha_bar;
  if (prediction == Prediction::kNoise) return {single(sqrt(1 / a)), single(-level.deviation()), clamp};
  if (prediction == Prediction::kV) return {single(sqrt(a)), single(-sqrt(1 - a)), clamp};
  return {0, 1, clamp};
}

SolverWeights Solver::weights(const Schedule& schedule, size_t step) const {
  return kind == Kind::kDdpm ? ddpm(schedule, step, variance) : ddim(schedule[step], eta);
}

}  // namespace ballast
