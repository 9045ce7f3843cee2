#include "harness/tune/search.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

namespace ballast {
namespace {

constexpr int kScanSteps = 12, kMostWidenings = 3;
constexpr std::array<size_t, 4> kCandidates{7, 6, 3, 2};
constexpr int kLastRound = kCandidates.size() - 1;

}  // namespace

Search::Search(const SearchSpace& space) : space_(space) {
  for (int scale = 0; scale <= kScanSteps; scale += 2) candidates_.push_back({scale});
}

int64_t Search::samples() const { return space_.samples >> (kLastRound - round_); }

double Search::scale_of(Point point) const {
  const double exact = space_.least_scale *
                       std::pow(space_.largest_scale / space_.least_scale, 1.0 * point.scale / kScanSteps);
  return std::stod(fmt::format("{:.3g}", exact));
}

double Search::k_of(Point point) const { return std::ldexp(space_.k, point.k); }

bool Search::on_edge() const {
  return best().scale == drawn_.begin()->first.scale || best().scale == drawn_.rbegin()->first.scale;
}

int64_t Search::spent() const {
  int64_t sum = 0;
  for (const auto& [point, samples] : drawn_) sum += samples;
  return sum;
}

int64_t Search::grid_cost() const {
  std::set<int> ks;
  for (const auto& [point, samples] : drawn_) ks.insert(point.k);
  return (drawn_.rbegin()->first.scale - drawn_.begin()->first.scale + 1) * std::ssize(ks) * space_.samples;
}

std::vector<Search::Point> Search::around(Point point) const {
  std::vector<Point> near{point, {point.scale - 1, point.k}, {point.scale + 1, point.k}};
  if (space_.k == 0) return near;
  // Below k = 1, linear suppression would reverse the early guidance.
  const bool may_fall = !space_.linear_suppression || k_of(point) >= 2;
  for (const int k : {point.k + 1, may_fall ? point.k - 1 : point.k + 2}) {
    // Less suppression is more guidance, which a smaller scale makes up for.
    const auto mean_weight = [&](Point at) {
      return space_.linear_suppression ? std::max(1 - 0.5 / k_of(at), 0.1) : 1;
    };
    const double shift = kScanSteps * std::log(mean_weight(point) / mean_weight({0, k})) /
                         std::log(space_.largest_scale / space_.least_scale);
    near.push_back({point.scale + static_cast<int>(std::lround(shift)), k});
  }
  return near;
}

void Search::report(const std::vector<Standing>& standings) {
  if (round_ > 0) ranking_.clear();
  for (size_t i = 0; i < candidates_.size(); ++i) {
    ranking_.emplace_back(standings[i], candidates_[i]);
    drawn_[candidates_[i]] = samples();
  }
  std::ranges::sort(ranking_);
  candidates_.clear();
  if (round_ == kLastRound) return;
  if (round_ == 0 && on_edge() && widenings_++ < kMostWidenings) {
    const int outwards = best().scale > 0 ? 2 : -2;
    candidates_ = {{best().scale + outwards}, {best().scale + 2 * outwards}};
    return;
  }

  const size_t wanted = kCandidates.at(++round_);
  const auto add = [&](Point point) {
    if (candidates_.size() < wanted && std::ranges::count(candidates_, point) == 0)
      candidates_.push_back(point);
  };
  for (size_t place = 0; place < ranking_.size(); ++place) {
    add(ranking_[place].second);
    // After the scan, each leader's surroundings. Later, only what is still untried beside the best.
    if (round_ == 1) std::ranges::for_each(around(ranking_[place].second), add);
    if (round_ != 2 || place != 1) continue;
    for (const int side : {-1, 1}) {
      if (const Point beside{best().scale + side, best().k}; !drawn_.contains(beside)) add(beside);
    }
  }
}

}  // namespace ballast
