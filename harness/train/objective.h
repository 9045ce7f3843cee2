#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <string>
#include <vector>

#include "harness/train/examples.h"
#include "harness/train/recipe.h"
#include "networks/weights.h"

namespace ballast {

/// The forward process, and ADM's loss for a network that undoes it (Nichol and Dhariwal, 2021).
class Diffusion {
 public:
  Diffusion(const std::vector<double>& betas, at::Device device);

  /// The images at their timesteps.
  [[nodiscard]] at::Tensor diffuse(const Examples& examples) const;
  /// [N], in bits per dimension: the term of the variational bound at each example's timestep. `noise` and
  /// `range` are the halves of the network's output.
  [[nodiscard]] at::Tensor bound(const Examples& examples, const at::Tensor& noise,
                                 const at::Tensor& range) const;

 private:
  enum Column { kSignal, kSpread, kMeanShift, kLogBeta, kLogPosterior, kColumns };
  [[nodiscard]] at::Tensor coefficient(Column column, const Examples& examples) const;

  at::Tensor table_;  ///< [timesteps, kColumns]
};

/// What a recipe's network is trained to lower.
class TrainingObjective {
 public:
  TrainingObjective(const Recipe& recipe, at::Device device);

  /// Of the columns below: "loss", then "mse" or "accuracy".
  [[nodiscard]] std::vector<std::string> names() const;
  /// Gives float32 [N, 2], differentiable with respect to the weights unless they are frozen.
  using Terms = std::function<at::Tensor(const Examples&)>;
  /// A network arranges its filters when it is made, so the result serves only until the weights change.
  [[nodiscard]] Terms with(const Weights& weights) const;

 private:
  /// `output` is a denoiser's.
  [[nodiscard]] at::Tensor denoising_terms(const at::Tensor& output, const Examples& examples) const;

  const Recipe& recipe_;
  Diffusion diffusion_;
};

/// The same columns for any classifier's logits.
at::Tensor classification_terms(const at::Tensor& logits, const at::Tensor& labels);

}  // namespace ballast
