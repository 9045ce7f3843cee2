#pragma once

#include <cmath>
#include <cstddef>

#include "sampler/update_job.h"

namespace ballast {

/// How the guide's gradient becomes guidance: the paper's momentum filter, its suppression, and the scale.
struct GradientRule {
  bool first_moment = false, second_moment = false;
  double scale = 1;
  double suppression = 0;  ///< The paper's k. 0: none.
  double lambda = 0.001, eta_m = 0.5, eta_v = 0.75;

  /// `step` counts from 0.
  [[nodiscard]] FilterWeights weights(size_t step, size_t steps) const {
    const auto n = static_cast<double>(step + 1), t = static_cast<double>(steps - step);
    return {.eta_m = static_cast<float>(eta_m),
            .eta_v = static_cast<float>(eta_v),
            .first_correction = static_cast<float>(1 / (1 - std::pow(eta_m, n))),
            .second_correction = static_cast<float>(1 / (1 - std::pow(eta_v, n))),
            .lambda = static_cast<float>(lambda),
            .suppression =
                static_cast<float>(suppression > 0 ? 1 - t / (suppression * static_cast<double>(steps)) : 1),
            .scale = static_cast<float>(scale)};
  }
};

}  // namespace ballast
