#include "metrics/jackknife.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

namespace ballast::scoring {
namespace {

constexpr size_t kProbeCouples = 512;
constexpr int64_t kProbeShifts = 8;

/// Strata are ignored, which widens an interval, unless each has two samples to show its spread.
int64_t usable_strata(int64_t strata, int64_t count) {
  return strata > 0 && strata <= count / 2 ? strata : 1;
}

/// Takes out each stratum's mean, and makes up for the degree of freedom that this costs.
at::Tensor centre_within_strata(const at::Tensor& values, int64_t strata) {
  strata = usable_strata(strata, values.size(0));
  const auto stratum = at::arange(values.size(0), at::kLong).remainder(strata);
  const auto sums = at::zeros({strata}, at::kDouble).index_add_(0, stratum, values).index_select(0, stratum);
  const auto sizes = stratum.bincount().to(at::kDouble).index_select(0, stratum);
  return (values - sums / sizes) * (sizes / (sizes - 1).clamp_min(1)).sqrt();
}

/// The mean of 1/r, given the mean of r - 1.
double mean_inverse_order(Orders orders, double others) {
  if (orders == Orders::kPoisson) return -std::expm1(-others) / others;
  if (orders == Orders::kGeometric) return std::log1p(others) / others;
  return 1 - std::min(others, 1.0) / 2;
}

}  // namespace

Jackknife mean_of(const at::Tensor& values, double step) {
  const auto exact = values.to(at::kCPU, at::kDouble);
  const auto count = static_cast<double>(values.size(0));
  return {.value = exact.mean().item<double>(), .first = exact / count, .resolution = step / count};
}

at::Tensor influence_of(const Jackknife& jackknife, int64_t strata) {
  auto centred = centre_within_strata(jackknife.first, strata);
  const auto squares = centred.square().sum().item<double>();
  if (squares == 0 || jackknife.second == 0) return centred;
  return centred * std::sqrt(mean_inverse_order(jackknife.orders, 2 * jackknife.second / squares));
}

at::Tensor shuffle_of(const at::Tensor& rows, uint64_t seed) {
  // Sorting by content first forgets the given order. Uneven weights keep different rows from tying,
  // and only a key's fine digits are used, or a given place would go to the same kind of sample in every set.
  const auto weights = at::arange(1, rows.size(1) + 1, rows.options().dtype(at::kDouble)).sin();
  std::vector<at::Tensor> keys;
  for (const auto& part : rows.split(1024)) keys.push_back((part * weights).sum(1));
  auto order =
      at::cat(keys).cpu().mul_(4096).remainder_(1).argsort(/*stable=*/true, /*dim=*/0, /*descending=*/false);
  auto* indices = order.data_ptr<int64_t>();
  std::mt19937_64 random(seed);  // std::shuffle differs between standard libraries; the generator does not.
  for (auto rest = static_cast<uint64_t>(order.size(0)); rest > 1; --rest) {
    std::swap(indices[rest - 1], indices[random() % rest]);
  }
  return order;
}

PairProbe::PairProbe(const at::Tensor& features, int64_t strata) {
  strata = usable_strata(strata, features.size(0));
  const auto order = shuffle_of(features);
  const auto* shuffled = order.const_data_ptr<int64_t>();
  std::vector<int64_t> couples, waiting(strata, -1);
  for (int64_t n = 0; n < order.size(0) && couples.size() < 2 * kProbeCouples; ++n) {
    int64_t& partner = waiting[shuffled[n] % strata];
    if (partner >= 0) couples.insert(couples.end(), {partner, shuffled[n]});
    partner = partner >= 0 ? -1 : shuffled[n];
  }
  chosen_ = at::tensor(couples, at::kLong);
  rows = features.index_select(0, chosen_.to(features.device()));

  const auto options = features.options().dtype(at::kLong);
  const int64_t couple_count = rows.size(0) / 2;
  // Couples that were completed close together rarely share a stratum, so the shifts are long ones.
  const auto shifts =
      couple_count / 2 - at::arange(std::min(kProbeShifts, couple_count / 2), options).unsqueeze(1);
  const auto own = at::arange(couple_count, options).expand({shifts.size(0), couple_count});
  const auto i = 2 * own.flatten(), j = 2 * (own + shifts).remainder(couple_count).flatten();
  left = at::cat({i, i + 1, i, i + 1});
  right = at::cat({j, j, j + 1, j + 1});
}

void PairProbe::complete(Jackknife& jackknife, const at::Tensor& differences) const {
  if (differences.numel() == 0) return;
  const auto n = static_cast<double>(jackknife.first.size(0));
  const auto four = differences.cpu().view({4, -1});
  const auto mixed = four[0] - four[1] - four[2] + four[3];
  jackknife.second = mixed.square().mean().item<double>() / 4 * n * (n - 1) / 2;
  jackknife.curve.least = jackknife.second;

  // With first differences g and second differences H, a step along g changes |g|² by 2 gᵀHg and F by |g|².
  const auto first = jackknife.first.index_select(0, chosen_);
  const auto i = first.index_select(0, left.cpu()).view({4, -1}),
             j = first.index_select(0, right.cpu()).view({4, -1});
  const auto g_i = i[0] - i[1], g_j = j[0] - j[2];
  const auto squares = g_i.square().sum().item<double>();
  if (squares > 0) jackknife.curve.slope = n * (g_i * mixed * g_j).sum().item<double>() / squares;
}

}  // namespace ballast::scoring
