#include "metrics/neighbours.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/full.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <span>

#include "metrics/kernel.h"

namespace ballast::scoring {
namespace {

constexpr int64_t kRadii = kDensityNeighbour + 1;
constexpr int64_t kCandidates = kRadii + 2;  // Spares, since float32 may swap neighbours that nearly tie.
constexpr int64_t kReachesKept = 16, kHoldsKept = 3;  // Enough to tell what leaving out two samples does.
constexpr int64_t kPairsAtOnce = 1 << 20;

at::Tensor smallest(const at::Tensor& rows, int64_t count) {
  return std::get<0>(rows.topk(count, 1, /*largest=*/false));
}

/// Each row's smallest keys over the lists of all workers.
at::Tensor merge_lists(const at::Tensor& own, const Share& share) {
  auto all = at::zeros({own.size(0), share.count, own.size(1)}, own.options());
  all.select(1, share.index).copy_(own);
  share.sum(all);
  return smallest(all.flatten(1), own.size(1));
}

/// Floats that are not negative sort as their bits do, so a distance can be the rank of a Ranked key.
at::Tensor to_keys(const at::Tensor& distances, const at::Tensor& indices) {
  return distances.contiguous().view(at::kInt).to(at::kLong) * Ranked::kRankUnit + indices;
}
at::Tensor distances_of(const at::Tensor& keys) {
  return keys.div(Ranked::kRankUnit, "floor").to(at::kInt).view(at::kFloat);
}
at::Tensor indices_of(const at::Tensor& keys) { return keys.remainder(Ranked::kRankUnit); }

void offer_candidates(const at::Tensor& lists, const Block& block, const at::Tensor& distances) {
  const auto [values, columns] = distances.topk(std::min(kCandidates, block.columns.count), 1, false);
  const auto own = block.rows.of(lists);
  own.copy_(smallest(at::cat({own, to_keys(values, columns + block.columns.first)}, 1), kCandidates));
}

/// Puts exact distances in place of the candidates' float32 ones, and sorts them again.
at::Tensor settle_candidates(const at::Tensor& lists, const Points& points, int64_t side,
                             const Share& share) {
  auto settled = at::zeros(lists.sizes(), lists.options());
  for (int64_t first = 0; first < points.size(); first += side) {
    if (!share.owns(first / side)) continue;
    const Span rows{first, std::min(side, points.size() - first)};
    const auto keys = rows.of(lists), others = indices_of(keys);
    const auto own = at::arange(first, first + rows.count, lists.options()).unsqueeze(1).expand_as(others);
    const auto distances = exact_distances(points, own.flatten(), points, others.flatten()).view_as(others);
    rows.of(settled).copy_(to_keys(distances, others).masked_fill_(keys == Ranked::kNone, Ranked::kNone));
  }
  share.sum(settled);
  return smallest(settled, kCandidates);
}

/// Each point's largest radius, plus the most that float32 can be off by there, as |v|² ≤ 2|u|² + 2|u - v|².
at::Tensor reach_of(const Neighbourhood& set) {
  const auto radius = set.radii.select(1, kRadii - 1);
  return radius + kDistanceError * (3 * set.points.norms + 2 * radius);
}

/// Puts `keys[p]` into the sorted list of row `rows[p]` wherever `wanted[p]`. Such pairs are few.
void insert_sorted(const at::Tensor& lists, const at::Tensor& rows, const at::Tensor& keys,
                   const at::Tensor& wanted) {
  const auto chosen_rows = rows.masked_select(wanted).cpu(), chosen_keys = keys.masked_select(wanted).cpu();
  const auto* row = chosen_rows.const_data_ptr<int64_t>();
  const auto* key = chosen_keys.const_data_ptr<int64_t>();
  auto* entries = lists.data_ptr<int64_t>();
  const int64_t length = lists.size(1);
  for (int64_t p = 0, count = chosen_rows.size(0); p < count; ++p) {
    int64_t carried = key[p];
    for (int64_t& entry : std::span(entries + row[p] * length, length)) {
      if (carried < entry) std::swap(carried, entry);
    }
  }
}

/// Records the pairs of reference points `i` and samples `j` at about `distances`.
void record_pairs(Encounters& found, const Neighbourhood& reference, const at::Tensor& i,
                  const Neighbourhood& samples, const at::Tensor& j, const at::Tensor& distances) {
  const auto reference_radii = reference.radii.index_select(0, i);
  const auto sample_radii = samples.radii.index_select(0, j).slice(1, 1);
  if (!reference.points.rounded.defined()) {  // Only a pair near the edge of a ball needs its exact distance.
    const auto gap = (at::cat({reference_radii, sample_radii}, 1) - distances.unsqueeze(1)).abs_().amin(1);
    const auto norms = reference.points.norms.index_select(0, i) + samples.points.norms.index_select(0, j);
    const auto close = (gap <= kDistanceError * norms).nonzero().flatten();
    distances.index_copy_(0, close,
                          exact_distances(reference.points, i.index_select(0, close), samples.points,
                                          j.index_select(0, close)));
  }
  const auto in_manifold = distances <= reference_radii.select(1, kManifoldNeighbour);
  const auto in_ball = distances < reference_radii.select(1, kDensityNeighbour);
  const auto nearer = (sample_radii < distances.unsqueeze(1)).sum(1);
  found.in_manifold.index_add_(0, j, in_manifold.to(at::kLong));
  found.in_balls.index_add_(0, j, in_ball.to(at::kLong));
  insert_sorted(found.holds, i, j, in_ball);
  insert_sorted(found.reached_by, i, nearer * Ranked::kRankUnit + j, nearer < kRadii - 1);
}

}  // namespace

Neighbourhood find_neighbours(Points points, int64_t side, const Share& share) {
  auto lists =
      at::full({points.size(), kCandidates}, Ranked::kNone, points.features.options().dtype(at::kLong));
  KernelSums kernel(points, points);
  const bool exact = !points.rounded.defined();
  for_each_block(points, points, side, share, [&](const Block& block) {
    kernel.add_within(block);
    const auto distances = block.distances();
    offer_candidates(lists, block, distances);
    if (block.rows.first == block.columns.first) return;
    // Half precision rounds after each term, so there the distance from v to u is not that from u to v.
    offer_candidates(lists, block.mirrored(), exact ? distances.t() : block.mirrored().distances());
  });
  lists = merge_lists(lists, share);
  if (exact) lists = settle_candidates(lists, points, side, share);
  lists = lists.slice(1, 0, kRadii).contiguous();
  return {std::move(points), distances_of(lists), indices_of(lists).cpu(), kernel.finish(share)};
}

Encounters find_encounters(const Neighbourhood& reference, const Neighbourhood& samples, int64_t side,
                           const Share& share) {
  const auto options = samples.radii.options().dtype(at::kLong);
  Encounters found{.in_manifold = at::zeros({samples.points.size()}, options),
                   .in_balls = at::zeros({samples.points.size()}, options),
                   .reached_by = at::full({reference.points.size(), kReachesKept}, Ranked::kNone, at::kLong),
                   .holds = at::full({reference.points.size(), kHoldsKept}, Ranked::kNone, at::kLong)};
  KernelSums kernel(samples.points, reference.points);
  const auto reference_reach = reach_of(reference).unsqueeze(1), sample_reach = reach_of(samples);

  for_each_block(reference.points, samples.points, side, share, [&](const Block& block) {
    kernel.add_columns(block);
    const auto distances = block.distances();
    const auto near = (distances <= block.rows.of(reference_reach))
                          .logical_or_(distances <= block.columns.of(sample_reach));
    for (const auto& pairs : near.flatten().nonzero().flatten().split(kPairsAtOnce)) {
      record_pairs(found, reference, pairs.div(block.columns.count, "floor") + block.rows.first, samples,
                   pairs.remainder(block.columns.count) + block.columns.first, distances.take(pairs));
    }
  });

  share.sum(found.in_manifold);
  share.sum(found.in_balls);
  return {found.in_manifold.cpu(), found.in_balls.cpu(),
          merge_lists(found.reached_by.to(options), share).cpu(),
          merge_lists(found.holds.to(options), share).cpu(), kernel.finish(share)};
}

}  // namespace ballast::scoring
