#include "metrics/manifold.h"

#include <ATen/ops/tensor.h>

#include <algorithm>
#include <map>
#include <span>
#include <vector>

namespace ballast::scoring {
namespace {

constexpr int64_t kNobody = -1;

/// A sample that covers a reference point as long as fewer than k of its `nearer` samples remain.
struct Witness {
  int64_t sample;
  std::span<const int64_t> nearer;
};

/// 1 if the point is covered once samples `a` and `b` are left out, else 0.
int covered(const std::vector<Witness>& witnesses, int64_t a = kNobody, int64_t b = kNobody) {
  const auto remains = [&](int64_t sample) { return sample != a && sample != b; };
  return std::ranges::any_of(witnesses, [&](const Witness& witness) {
    return remains(witness.sample) && std::ranges::count_if(witness.nearer, remains) < kManifoldNeighbour;
  });
}

/// The samples whose absence could matter.
std::vector<int64_t> involved_in(const std::vector<Witness>& witnesses) {
  std::vector<int64_t> samples;
  for (const auto& [sample, nearer] : witnesses) {
    samples.push_back(sample);
    if (std::ssize(nearer) >= kManifoldNeighbour) samples.insert(samples.end(), nearer.begin(), nearer.end());
  }
  std::ranges::sort(samples);
  samples.erase(std::unique(samples.begin(), samples.end()), samples.end());
  return samples;
}

/// The share of reference points that are covered, given each one's witnesses as Ranked keys. A sample that
/// is left out takes its ball along, and the balls of its neighbours grow.
Jackknife covered_share(const at::Tensor& keys, const at::Tensor& nearest, Orders orders) {
  const int64_t points = keys.size(0), count = nearest.size(0);
  const auto key = keys.accessor<int64_t, 2>();
  const auto neighbours = nearest.accessor<int64_t, 2>();
  double total = 0;
  std::vector<double> first(count);
  std::map<std::pair<int64_t, int64_t>, double> second;

  for (int64_t point = 0; point < points; ++point) {
    std::vector<Witness> witnesses;
    for (int64_t n = 0; n < keys.size(1) && key[point][n] != Ranked::kNone; ++n) {
      const int64_t sample = key[point][n] % Ranked::kRankUnit, rank = key[point][n] / Ranked::kRankUnit;
      witnesses.push_back({sample, std::span(&neighbours[sample][1], rank)});
    }
    const int whole = covered(witnesses);
    total += whole;
    // Witnesses are sorted by rank. Three that cover the point outlast the loss of any two samples.
    if (witnesses.size() >= 3 && std::ssize(witnesses[2].nearer) < kManifoldNeighbour) continue;

    const auto involved = involved_in(witnesses);
    std::vector<int> without;
    for (size_t a = 0; a < involved.size(); ++a) {
      without.push_back(covered(witnesses, involved[a]));
      first[involved[a]] += whole - without[a];
      for (size_t b = 0; b < a; ++b) {
        const int difference = whole - without[a] - without[b] + covered(witnesses, involved[a], involved[b]);
        if (difference != 0) second[{involved[a], involved[b]}] += difference;
      }
    }
  }

  const auto m = static_cast<double>(points);
  Jackknife result{.value = total / m,
                   .first = at::tensor(first, at::kDouble).div(m),
                   .orders = orders,
                   .resolution = 1 / static_cast<double>(std::min(points, count))};
  for (const auto& [pair, difference] : second) result.second += difference * difference;
  result.second /= m * m;
  return result;
}

}  // namespace

Jackknife precision(const Encounters& encounters) { return mean_of(encounters.in_manifold.gt(0)); }

Jackknife recall(const Encounters& encounters, const Neighbourhood& samples) {
  return covered_share(encounters.reached_by, samples.nearest, Orders::kGeometric);
}

Jackknife density(const Encounters& encounters) {
  return mean_of(encounters.in_balls.to(at::kDouble).div(kDensityNeighbour), 1.0 / kDensityNeighbour);
}

Jackknife coverage(const Encounters& encounters, const Neighbourhood& samples) {
  return covered_share(encounters.holds, samples.nearest, Orders::kPoisson);
}

}  // namespace ballast::scoring
