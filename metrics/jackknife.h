#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>

namespace ballast::scoring {

/// A metric F of N samples, and how it moves when samples are left out.
struct Jackknife {
  double value = 0;
  at::Tensor first;       ///< float64 [N] on the CPU: F - F(without i), up to a constant.
  double second = 0;      ///< The sum over pairs of (F - F(without i) - F(without j) + F(without both))².
  double resolution = 0;  ///< As in Estimate.
};

/// The mean of `values` [N], each a multiple of `step`.
Jackknife mean_of(const at::Tensor& values, double step = 1);

/// Estimate::influence: `first`, centred within each stratum and scaled so that its squares sum to the
/// variance. Unscaled, they count an effect that takes r samples r times over, which doubles the variance of
/// FID near its floor and does worse to coverage. `second` gives the mean of r - 1, and the scale is the mean
/// of 1/r when r - 1 is Poisson.
at::Tensor influence_of(const Jackknife& jackknife, int64_t strata);

/// A seeded shuffle, int64 [N] on the CPU, that picks the same `rows` [N, d] whatever order they are in.
at::Tensor shuffle_of(const at::Tensor& rows, uint64_t seed = 0);

/// A few thousand pairs that stand in for all of them in Jackknife::second. They come in fours, (i, j),
/// (i', j), (i, j') and (i', j') with i' from the stratum of i, whose alternating sum drops all that depends
/// on one sample or on strata alone.
class PairProbe {
 public:
  PairProbe(const at::Tensor& features, int64_t strata);

  /// `differences` holds the second difference of each pair, up to terms in one sample.
  [[nodiscard]] double second(const at::Tensor& differences) const;

  at::Tensor rows;         ///< The features of the samples that take part.
  at::Tensor left, right;  ///< Each pair, as positions in `rows`. Empty below four samples.

 private:
  double count_;
};

}  // namespace ballast::scoring
