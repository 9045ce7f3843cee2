#pragma once

#include "metrics/distances.h"

namespace ballast::scoring {

inline constexpr int64_t kManifoldNeighbour = 3;  ///< The k of precision and recall.
inline constexpr int64_t kDensityNeighbour = 5;   ///< The k of density and coverage.

/// What one pass over the pairs within a set yields.
struct Neighbourhood {
  Points points;
  /// [N, 6]: squared distances to the point itself and its five nearest, rising; infinite past a small set.
  at::Tensor radii;
  at::Tensor nearest;      ///< int64 [N, 6] on the CPU: whose distances those are.
  at::Tensor kernel_sums;  ///< As KernelSums::finish.
};

Neighbourhood find_neighbours(Points points, int64_t side, const Share& share);

/// A rank and a point's index in one integer, which sorts by rank and then by index.
struct Ranked {
  static constexpr int64_t kRankUnit = int64_t{1} << 32;
  static constexpr int64_t kNone = 0x7F800000 * kRankUnit;  ///< Sorts last: the bits of a float's infinity.
};

/// What one pass over the pairs of a reference point and a sample yields. All is on the CPU.
struct Encounters {
  at::Tensor in_manifold;  ///< [N]: how many reference balls of k = 3 hold each sample, edge included.
  at::Tensor in_balls;     ///< [N]: how many of k = 5 do, edge excluded.
  /// [M, few], Ranked: samples that have this reference point among their five nearest, ranked by how many
  /// samples are strictly nearer to them.
  at::Tensor reached_by;
  at::Tensor holds;  ///< [M, few], Ranked: samples within this reference point's ball of k = 5, at rank 0.
  at::Tensor kernel_sums;  ///< [N], over the reference.
};

Encounters find_encounters(const Neighbourhood& reference, const Neighbourhood& samples, int64_t side,
                           const Share& share);

}  // namespace ballast::scoring
