#pragma once

#include <ATen/core/Tensor.h>

#include <cmath>
#include <cstddef>
#include <functional>
#include <vector>

#include "sampler/schedule.h"
#include "sampler/update_job.h"

namespace ballast {

/// What a user's own rule sees. `state` is empty at a batch's start, and is the rule's to keep.
struct RuleInput {
  const at::Tensor &gradient, &x, &estimate;
  const Schedule& schedule;
  size_t step;
  std::vector<at::Tensor>& state;
};

/// How the guide's gradient becomes guidance: the paper's momentum filter, its suppression, and the scale.
struct GradientRule {
  bool first_moment = false, second_moment = false;
  double scale = 1;
  double suppression = 0;  ///< The paper's k. 0: none.
  double lambda = 0.001, eta_m = 0.5, eta_v = 0.75;
  bool by_deviation = false;  ///< Suppress by the clean estimate's deviation (Appendix E), not linearly.
  bool rescale = false;       ///< Table 5's control: the raw direction, at the filtered gradient's L1 norm.
  std::function<at::Tensor(const RuleInput&)> custom;  ///< Acts after the filter, and before suppression.

  /// `step` counts from 0.
  [[nodiscard]] double suppression_at(const Schedule& schedule, size_t step) const {
    if (suppression == 0) return 1;
    if (by_deviation) return 1 / std::hypot(1, schedule[step].deviation() / suppression);
    return 1 -
           static_cast<double>(schedule.size() - step) / (suppression * static_cast<double>(schedule.size()));
  }

  /// For the moments' n-th update, counted from 1.
  [[nodiscard]] FilterWeights weights(size_t n, double suppressed) const {
    return {.eta_m = static_cast<float>(eta_m),
            .eta_v = static_cast<float>(eta_v),
            .first_correction = static_cast<float>(1 / (1 - std::pow(eta_m, n))),
            .second_correction = static_cast<float>(1 / (1 - std::pow(eta_v, n))),
            .lambda = static_cast<float>(lambda),
            .suppression = static_cast<float>(suppressed),
            .scale = static_cast<float>(scale)};
  }
};

}  // namespace ballast
