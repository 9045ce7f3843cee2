#include "metrics/distances.h"

#include <ATen/ops/add.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>

#include <algorithm>
#include <vector>

#include "networks/ops/product.h"

namespace ballast::scoring {
namespace {

constexpr int64_t kAdmSide = 10000;  // The ADM suite redoes a block of this side in float32 if it overflows.
constexpr double kSafeNorm = 16000.0;  // Distances, at most four times the larger norm, then fit a half.

std::vector<Span> split(Span whole, int64_t side) {
  std::vector<Span> parts;
  for (int64_t done = 0; done < whole.count; done += side) {
    parts.push_back({whole.first + done, std::min(side, whole.count - done)});
  }
  return parts;
}

at::Tensor squared_norms(const at::Tensor& features, at::ScalarType type) {
  std::vector<at::Tensor> norms;
  for (const auto& part : features.split(1024)) {
    norms.push_back(part.to(type).square().sum(1, false, at::kFloat).to(type));
  }
  return at::cat(norms);
}

/// Makes the blocks of `u` × `v` one after another in the same memory.
class BlockMaker {
 public:
  BlockMaker(const Points& u, const Points& v, int64_t side)
      : u_(u),
        v_(v),
        side_(std::min(side, kAdmSide)),
        memory_(at::empty({2, std::min(side_, u.size()) * std::min(side_, v.size())}, u.features.options())) {
  }

  /// A half-precision product accumulates in float32, so a float32 product of rounded factors is the same.
  [[nodiscard]] Block make(Span rows, Span columns, bool half) const {
    const auto factors = half ? &Points::rounded : &Points::features;
    const auto norms = half ? &Points::half_norms : &Points::norms;
    const auto matrix = [&](int64_t n) {
      return memory_[n].slice(0, 0, rows.count * columns.count).view({rows.count, -1});
    };
    auto products = matrix(0);
    write_product(products, rows.of(u_.*factors), columns.of(v_.*factors).t());
    return {rows, columns, products, matrix(1), rows.of(u_.*norms), columns.of(v_.*norms)};
  }

  [[nodiscard]] bool fits_half(Span rows, Span columns) const {
    if (rows.of(u_.norms).max().maximum(columns.of(v_.norms).max()).item<double>() < kSafeNorm) return true;
    for (const Span some_rows : split(rows, side_)) {
      for (const Span some_columns : split(columns, side_)) {
        if (!make(some_rows, some_columns, true).distances().isfinite().all().item<bool>()) return false;
      }
    }
    return true;
  }

 private:
  const Points &u_, &v_;
  int64_t side_;
  at::Tensor memory_;
};

}  // namespace

Points::Points(at::Tensor values, Protocol protocol)
    : features(std::move(values)), norms(squared_norms(features, at::kFloat)) {
  if (protocol != Protocol::kAdm) return;
  rounded = features.to(at::kHalf).to(at::kFloat);
  half_norms = squared_norms(features, at::kHalf);
}

at::Tensor Block::distances() const {
  auto result = scratch;
  if (row_norms.scalar_type() == at::kHalf) {
    result.copy_(products.to(at::kHalf).mul_(-2).add_(row_norms.unsqueeze(1)).add_(column_norms));
  } else {
    at::add_out(result, row_norms.unsqueeze(1), products, -2).add_(column_norms);
  }
  return result.clamp_min_(0);
}

void for_each_block(const Points& u, const Points& v, int64_t side, const Share& share,
                    const std::function<void(const Block&)>& visit) {
  const auto is_mirror = [&](Span rows, Span columns) { return &u == &v && columns.first < rows.first; };
  const BlockMaker blocks(u, v, side);
  int64_t index = 0;
  for (const Span adm_rows : split({0, u.size()}, kAdmSide)) {
    for (const Span adm_columns : split({0, v.size()}, kAdmSide)) {
      if (is_mirror(adm_rows, adm_columns)) continue;
      const bool half = u.rounded.defined() && blocks.fits_half(adm_rows, adm_columns);
      for (const Span rows : split(adm_rows, side)) {
        for (const Span columns : split(adm_columns, side)) {
          if (is_mirror(rows, columns) || !share.owns(index++)) continue;
          visit(blocks.make(rows, columns, half));
          share.between_blocks();
        }
      }
    }
  }
}

at::Tensor exact_distances(const Points& u, const at::Tensor& i, const Points& v, const at::Tensor& j) {
  const int64_t values_at_once = u.features.is_cpu() ? 1 << 17 : 1 << 25;
  auto result = at::empty({i.size(0)}, u.features.options());
  for (const Span pairs : split({0, i.size(0)}, 1 + values_at_once / u.features.size(1))) {
    auto difference = u.features.index_select(0, pairs.of(i)).sub_(v.features.index_select(0, pairs.of(j)));
    pairs.of(result).copy_(difference.square_().sum(1, false, at::kDouble));
  }
  return result;
}

}  // namespace ballast::scoring
