#pragma once

#include <c10/core/ScalarType.h>

#include "networks/ops/jobs.h"

namespace ballast {

/// Runs the passes of jobs.h on one kind of device and element type. No pass uses atomics.
class Backend {
 public:
  virtual ~Backend() = default;
  [[nodiscard]] virtual int chunks(int height, int width, int channels) const = 0;
  virtual void add(const AddJob& job) const = 0;
  virtual void statistics(const StatisticsJob& job) const = 0;
  virtual void normalize(const NormalizeJob& job) const = 0;
  virtual void gradient_sums(const GradientJob& job) const = 0;
  virtual void gradient_statistics(const GradientStatisticsJob& job) const = 0;
  virtual void gradient(const GradientJob& job) const = 0;
};

const Backend& cpu_backend();
const Backend& cuda_backend(c10::ScalarType dtype);

}  // namespace ballast
