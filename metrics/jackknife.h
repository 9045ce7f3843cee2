#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>

#include "metrics/interval.h"

namespace ballast::scoring {

/// How many samples it takes to produce the effects that make up a metric's variance.
enum class Orders {
  kUpToPairs,  ///< One or two, as in a distance between moments.
  kPoisson,    ///< Any number that meet by chance, as in one reference ball.
  kGeometric,  ///< The same where the size of the group varies widely, as in the samples' own balls.
};

/// A metric F of N samples, and how it moves when samples are left out.
struct Jackknife {
  double value = 0;
  at::Tensor first;   ///< float64 [N] on the CPU: F - F(without i), up to a constant.
  double second = 0;  ///< The sum over pairs of (F - F(without i) - F(without j) + F(without both))².
  Orders orders = Orders::kUpToPairs;
  VarianceCurve curve;
  double resolution = 0;  ///< As in Estimate.
};

/// The mean of `values` [N], each a multiple of `step`.
Jackknife mean_of(const at::Tensor& values, double step = 1);

/// Estimate::influence: `first`, centred within each stratum and scaled so that its squares sum to the
/// variance. Unscaled, they count an effect that takes r samples r times over, which doubles the variance of
/// FID near its floor and does worse to recall. `second` gives the mean of r - 1, and `orders` the mean of
/// 1/r.
at::Tensor influence_of(const Jackknife& jackknife, int64_t strata);

/// A seeded shuffle, int64 [N] on the CPU, that picks the same `rows` [N, d] whatever order they are in.
at::Tensor shuffle_of(const at::Tensor& rows, uint64_t seed = 0);

/// A few thousand pairs that stand in for all of them in Jackknife::second. They come in fours, (i, j),
/// (i', j), (i, j') and (i', j') with i' from the stratum of i, whose alternating sum drops all that depends
/// on one sample or on strata alone.
class PairProbe {
 public:
  PairProbe(const at::Tensor& features, int64_t strata);

  /// Sets `second` and `curve`, given `first` and each pair's second difference up to terms in one
  /// sample.
  void complete(Jackknife& jackknife, const at::Tensor& differences) const;

  at::Tensor rows;         ///< The features of the samples that take part.
  at::Tensor left, right;  ///< Each pair, as positions in `rows`. Empty below four samples.

 private:
  at::Tensor chosen_;  ///< Which samples those are, on the CPU.
};

}  // namespace ballast::scoring
