#pragma once

#include "metrics/jackknife.h"
#include "metrics/score.h"

namespace ballast::scoring {

/// |μ - μ_r|² + tr Σ + tr Σ_r - 2 tr (Σ Σ_r)^½ against one reference (Heusel et al. 2017).
/// With Σ_r = R Rᵀ, the root's trace is that of (Rᵀ Σ R)^½, which is symmetric and so safe when singular.
class Frechet {
 public:
  /// All statistics are float64 and all features float32 [N, d], on one device.
  explicit Frechet(Statistics reference);

  [[nodiscard]] double distance(const Statistics& samples) const;

  /// The distance of at least two samples, with the exact effect of leaving out each.
  [[nodiscard]] Jackknife jackknife(const at::Tensor& features, int64_t strata) const;

  /// The intercept of a line in 1/N through the distances of 15 subsets (Chong and Forsyth 2020).
  [[nodiscard]] Jackknife extrapolate(const at::Tensor& features) const;
  static constexpr int64_t kFewestToExtrapolate = 30;

 private:
  [[nodiscard]] double distance(const Statistics& samples, const at::Tensor& eigenvalues) const;

  Statistics reference_;
  at::Tensor root_;  ///< R, [d, rank].
};

}  // namespace ballast::scoring
