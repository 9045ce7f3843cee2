#pragma once

#include <cmath>
#include <string>
#include <vector>

namespace ballast {

std::vector<double> linear_betas(int training_steps);
std::vector<double> cosine_betas(int training_steps);

/// The training timesteps to keep, rising. `steps` is "250", "ddim25", or a count per section: "10,15,25".
std::vector<int> respace(int training_steps, const std::string& steps);

/// One noise level of a respaced process.
struct Level {
  int timestep;  ///< What the networks are told.
  double alpha_bar;
  double next_alpha_bar;  ///< Of the next, cleaner level; 1 after the last.

  [[nodiscard]] double beta() const { return 1 - alpha_bar / next_alpha_bar; }
  /// By how much the clean estimate magnifies an error in the noise: the paper's Eq. 14.
  [[nodiscard]] double deviation() const { return std::sqrt(1 / alpha_bar - 1); }
  /// The clean estimate's weight in the posterior mean.
  [[nodiscard]] double estimate_share() const { return beta() * std::sqrt(next_alpha_bar) / (1 - alpha_bar); }
  [[nodiscard]] double posterior_variance() const { return beta() * (1 - next_alpha_bar) / (1 - alpha_bar); }
};

/// The levels in the order of sampling, noisiest first. There are at least two.
using Schedule = std::vector<Level>;

Schedule make_schedule(const std::vector<double>& betas, const std::string& steps);

}  // namespace ballast
