#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <functional>

#include "metrics/score.h"

namespace ballast::scoring {

/// A set of float32 features [N, d], ready for squared distances as |u|² - 2 u·v + |v|².
struct Points {
  Points() = default;
  Points(at::Tensor values, Protocol protocol);
  [[nodiscard]] int64_t size() const { return features.size(0); }

  at::Tensor features, norms;
  at::Tensor rounded, half_norms;  ///< The same as the ADM suite sees them; undefined for Protocol::kExact.
};

struct Span {
  int64_t first = 0, count = 0;
  [[nodiscard]] at::Tensor of(const at::Tensor& rows) const { return rows.narrow(0, first, count); }
};

/// A block of the matrix of pairs.
struct Block {
  Span rows, columns;
  at::Tensor products;  ///< u·v, float32.
  at::Tensor scratch;   ///< Like `products`. Fresh memory for each step would cost more than the step.
  at::Tensor row_norms, column_norms;  ///< In the type that the distances are rounded to.

  /// Squared distances, float32, in `scratch`.
  [[nodiscard]] at::Tensor distances() const;
  [[nodiscard]] Block mirrored() const {
    return {columns, rows, products.t(), scratch.t(), column_norms, row_norms};
  }
};

/// Visits this worker's blocks of `u` × `v`. If they are one object, blocks below the diagonal are left out.
void for_each_block(const Points& u, const Points& v, int64_t side, const Share& share,
                    const std::function<void(const Block&)>& visit);

/// Bounds the error of a float32 Block::distances(), as a share of |u|² + |v|².
inline constexpr double kDistanceError = 1e-5;

/// |u[i] - v[j]|² for lists of indices, from the differences themselves. It has no cancellation, and gives a
/// pair the same float32 value wherever it turns up, so that a tie is a tie.
at::Tensor exact_distances(const Points& u, const at::Tensor& i, const Points& v, const at::Tensor& j);

}  // namespace ballast::scoring
