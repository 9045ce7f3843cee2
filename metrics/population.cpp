#include "metrics/population.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "formats/error.h"

namespace ballast::scoring {
namespace {

constexpr double kLargestActivation = 1e5;  // KID's sixth powers must fit a float32.

/// NaN if any value is.
double magnitude(const at::Tensor& values) {
  const auto [least, most] = values.aminmax();
  return most.maximum(least.neg()).item<double>();
}

void check_activations(at::Tensor& values, const std::string& what, at::Device device) {
  if (!values.defined()) return;
  if (values.dim() != 2 || values.size(1) == 0) {
    throw InputError("{} have shape {}, not [images, width]", what, values.sizes().vec());
  }
  if (values.size(0) == 0) {
    values.reset();
    return;
  }
  values = values.detach().to(device, at::kFloat).contiguous();
  const double largest = magnitude(values);
  if (!std::isfinite(largest)) {
    throw InputError("{} are not finite, first at image {}", what,
                     values.isfinite().all(1).logical_not().nonzero()[0].item<int64_t>());
  }
  if (largest > kLargestActivation) {
    throw InputError("{} reach {:g}, past the limit of {:g}", what, largest, kLargestActivation);
  }
}

void check_statistics(Statistics& statistics, const at::Tensor& activations, const std::string& what,
                      at::Device device) {
  auto& [mean, covariance] = statistics;
  if (!mean.defined() && !covariance.defined()) return;
  if (!mean.defined() || !covariance.defined())
    throw InputError("{} need both a mean and a covariance", what);
  if (mean.dim() != 1 || mean.numel() == 0 || !covariance.sizes().equals({mean.numel(), mean.numel()})) {
    throw InputError("{} have shapes {} and {}, not [d] and [d, d]", what, mean.sizes().vec(),
                     covariance.sizes().vec());
  }
  if (activations.defined() && activations.size(1) != mean.numel()) {
    throw InputError("{} have {} dimensions, but the extractor gives {}; they come from another extractor",
                     what, mean.numel(), activations.size(1));
  }
  mean = mean.detach().to(device, at::kDouble);
  covariance = covariance.detach().to(device, at::kDouble);
  const double largest = magnitude(covariance);
  if (!std::isfinite(magnitude(mean) + largest)) throw InputError("{} are not finite", what);
  if (std::max(magnitude(mean), std::sqrt(largest)) > kLargestActivation) {
    throw InputError("{} describe activations past the limit of {:g}", what, kLargestActivation);
  }
  const double rounding = 1e-4 * largest;
  if (magnitude(covariance.sub(covariance.t())) > rounding ||
      covariance.diagonal().min().item<double>() < -rounding) {
    throw InputError("{} hold no covariance: it is not symmetric, or has a negative variance", what);
  }
}

int64_t width_of(const at::Tensor& activations, const Statistics& statistics) {
  return activations.defined() ? activations.size(1) : rows_of(statistics.mean);
}

void require_same_width(const char* kind, int64_t reference, int64_t samples) {
  if (reference == samples || reference == 0 || samples == 0) return;
  throw InputError("the reference has {} {} features and the samples have {}; use one extractor for both",
                   reference, kind, samples);
}

}  // namespace

Population checked(Population population, std::string_view side, at::Device device) {
  auto& [pool, spatial, logits] = population.activations;
  check_activations(pool, fmt::format("the pool activations of {}", side), device);
  check_activations(spatial, fmt::format("the spatial activations of {}", side), device);
  check_activations(logits, fmt::format("the logits of {}", side), device);
  check_statistics(population.pool, pool, fmt::format("the pool statistics of {}", side), device);
  check_statistics(population.spatial, spatial, fmt::format("the spatial statistics of {}", side), device);
  if (!pool.defined() && !population.pool.mean.defined()) {
    throw InputError("there are 0 images and no statistics in {}", side);
  }
  if (population.labels.defined() && population.labels.dim() != 1) {
    throw InputError("the labels of {} have shape {}, not [images]", side, population.labels.sizes().vec());
  }
  for (const auto& [kind, values] :
       {std::pair{"spatial activations", spatial}, {"logits", logits}, {"labels", population.labels}}) {
    if (values.defined() && values.size(0) != rows_of(pool)) {
      throw InputError("there are {} images in {}, but {} for {}", rows_of(pool), side, kind, values.size(0));
    }
  }
  return population;
}

void require_same_widths(const Population& reference, const Population& samples) {
  require_same_width("pool", width_of(reference.activations.pool, reference.pool),
                     width_of(samples.activations.pool, samples.pool));
  require_same_width("spatial", width_of(reference.activations.spatial, reference.spatial),
                     width_of(samples.activations.spatial, samples.spatial));
}

}  // namespace ballast::scoring
