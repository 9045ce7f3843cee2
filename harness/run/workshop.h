#pragma once

#include <ATen/core/Tensor.h>

#include <map>
#include <memory>
#include <string>

#include "harness/run/models.h"
#include "harness/run/plan.h"
#include "metrics/extractor.h"

namespace ballast {

/// What a rank does with a unit of work.
class Workshop {
 public:
  virtual ~Workshop() = default;
  /// uint8 [N, H, W, C]. Throws `Diverged` if the row cannot be sampled.
  virtual at::Tensor sample(const PlannedRow& row, const Batch& batch) = 0;
  virtual Activations extract(const PlannedRow& row, const at::Tensor& images) = 0;
};

/// The real one.
class Networks final : public Workshop {
 public:
  explicit Networks(at::Device device) : models(device) {}

  Models models;

  at::Tensor sample(const PlannedRow& row, const Batch& batch) override;
  Activations extract(const PlannedRow& row, const at::Tensor& images) override;
  const Extractor& extractor(const ExtractorSettings& settings);

 private:
  at::Tensor sample_at_once(const PlannedRow& row, const Batch& batch);

  std::map<std::string, std::unique_ptr<Extractor>> extractors_;
  std::map<std::string, int64_t> fitting_batches_;
};

}  // namespace ballast
