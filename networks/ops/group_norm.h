#pragma once

#include <ATen/core/Tensor.h>

#include <span>

#include "networks/ops/features.h"
#include "networks/weights.h"

namespace ballast {

/// What is fused around a norm: resample(silu(norm(x + offset) * (1 + scale) + shift)).
struct NormOptions {
  at::Tensor offset;      ///< float32 [C] or [N, C], or undefined.
  at::Tensor modulation;  ///< float32 [N, 2C], scales then shifts, or undefined.
  bool silu = true;
  Resample resample = Resample::kNone;
};

/// Group norm with 32 groups.
class GroupNorm {
 public:
  GroupNorm(const Weights& weights, int64_t channels, float epsilon = 1e-5F);

  /// Normalises the concatenation of one or two maps without forming it. Each part's values are replaced by
  /// an alias, so that the gradient from their later uses arrives here and is added in the same pass.
  at::Tensor operator()(std::span<Features> parts, const NormOptions& options = {}) const;
  at::Tensor operator()(Features& x, const NormOptions& options = {}) const {
    return (*this)({&x, 1}, options);
  }

 private:
  [[nodiscard]] at::Tensor plain(std::span<const Features> parts, const NormOptions& options) const;
  [[nodiscard]] at::Tensor fused(std::span<Features> parts, const NormOptions& options) const;

  at::Tensor gamma_, beta_;
  float epsilon_;
  Placement placement_;
};

}  // namespace ballast
