#pragma once

#include "metrics/distances.h"
#include "metrics/jackknife.h"

namespace ballast::scoring {

/// Each point's sum of KID's kernel (u·v/d + 1)³ over a set. It adds up in fixed point, so that the way the
/// blocks are dealt out cannot change a bit.
class KernelSums {
 public:
  KernelSums(const Points& points, const Points& others);

  /// For a block of one set against itself: adds to its rows and its columns, leaving out the diagonal.
  /// Both of these use the block's scratch space.
  void add_within(const Block& block);
  void add_columns(const Block& block);

  /// The sums over all workers, float64 [N] on the CPU.
  [[nodiscard]] at::Tensor finish(const Share& share);

 private:
  void add(Span points, const at::Tensor& sums);

  int64_t width_;
  double unit_;
  at::Tensor units_;
};

/// The unbiased squared MMD over the whole sets (Bińkowski et al. 2018), from the kernel sums of the samples
/// among themselves and `across` to the reference, and those of the reference among itself.
Jackknife kernel_distance(const at::Tensor& features, const at::Tensor& within, const at::Tensor& across,
                          const at::Tensor& within_reference, int64_t strata);

}  // namespace ballast::scoring
