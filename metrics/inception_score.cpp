#include "metrics/inception_score.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/zeros.h>

#include <algorithm>

namespace ballast::scoring {
namespace {

constexpr int64_t kSplit = 5000;

at::Tensor entropy(const at::Tensor& p) { return -p.clamp_min(1e-300).log_().mul_(p).sum(-1); }

/// The mean divergence is the entropy of the mean less the mean entropy.
Jackknife score_split(const at::Tensor& logits) {
  const auto p = logits.softmax(1, at::kDouble);
  const auto own = entropy(p);
  const auto score = (entropy(p.mean(0)) - own.mean()).exp();
  const auto rest = std::max<int64_t>(p.size(0) - 1, 1);
  const auto without = (entropy((p.sum(0) - p).div_(rest)) - (own.sum() - own) / rest).exp();
  return {.value = score.item<double>(), .first = (without.mean() - without).cpu()};
}

}  // namespace

Jackknife inception_score(const at::Tensor& logits, Protocol protocol) {
  const int64_t count = logits.size(0);
  const bool adm = protocol == Protocol::kAdm;
  const auto splits = (adm ? at::arange(count, at::kLong) : shuffle_of(logits)).split(kSplit);
  Jackknife result{.first = at::zeros({count}, at::kDouble)};
  for (const auto& chosen : splits) {
    const double weight = adm ? 1 / static_cast<double>(splits.size())
                              : static_cast<double>(chosen.size(0)) / static_cast<double>(count);
    const auto split = score_split(logits.index_select(0, chosen.to(logits.device())));
    result.value += weight * split.value;
    result.first.index_add_(0, chosen, split.first, weight);
  }
  if (count == 2) result.resolution = 1;  // Either sample alone scores 1, so they show no spread.
  return result;
}

}  // namespace ballast::scoring
