#include "metrics/mean.h"

#include "metrics/jackknife.h"

namespace ballast {

Estimate estimate_mean(std::string metric, const at::Tensor& values, int64_t strata) {
  const bool proportion = values.scalar_type() == at::kBool;
  const auto jackknife = scoring::mean_of(values.cpu(), proportion ? 1 : 0);
  Estimate estimate{.metric = std::move(metric),
                    .value = jackknife.value,
                    .influence = scoring::influence_of(jackknife, strata),
                    .resolution = jackknife.resolution};
  set_interval(estimate, proportion ? MetricRange::kProportion : MetricRange::kNonNegative, jackknife.curve);
  return estimate;
}

}  // namespace ballast
