#pragma once

#include <string>

#include "metrics/score.h"

namespace ballast::test {

inline Estimate estimate_of(const Scores& scores, const std::string& metric) {
  for (const auto& estimate : scores.estimates) {
    if (estimate.metric == metric) return estimate;
  }
  throw std::runtime_error("there is no estimate of " + metric);
}

/// The samples `indices`, int64 on the CPU, of a set that has all three activations and labels.
inline Population rows_at(const Population& set, const at::Tensor& indices) {
  const auto take = [&](const at::Tensor& rows) { return rows.index_select(0, indices.to(rows.device())); };
  const auto& [pool, spatial, logits] = set.activations;
  return {.activations = {take(pool), take(spatial), take(logits)}, .labels = take(set.labels)};
}

}  // namespace ballast::test
