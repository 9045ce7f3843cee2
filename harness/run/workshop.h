#pragma once

#include <ATen/core/Tensor.h>

#include <map>
#include <memory>
#include <string>

#include "harness/run/models.h"
#include "harness/run/plan.h"
#include "metrics/extractor.h"
#include "sampler/finite.h"

namespace ballast {

/// What a rank does with a unit of work.
class Workshop {
 public:
  virtual ~Workshop() = default;
  /// The images are uint8 [N, H, W, C]. Throws `Diverged` if the row cannot be sampled.
  virtual FiniteImages sample(const PlannedRow& row, const Batch& batch) = 0;
  virtual Activations extract(const PlannedRow& row, const at::Tensor& images) = 0;
};

/// The real one.
class Networks final : public Workshop {
 public:
  explicit Networks(at::Device device) : models(device) {}

  Models models;

  FiniteImages sample(const PlannedRow& row, const Batch& batch) override;
  Activations extract(const PlannedRow& row, const at::Tensor& images) override;
  const Extractor& extractor(const ExtractorSettings& settings);

  /// The row's batch, halved until a trial of two steps fits the GPU.
  int64_t fitting_batch(const PlannedRow& row);

 private:
  Sampler sampler(const RowSettings& row, at::ScalarType precision);

  std::map<std::string, std::unique_ptr<Extractor>> extractors_;
  std::map<std::string, int64_t> slices_;           ///< By row: how many samples are made at once.
  std::map<std::string, int64_t> fitting_batches_;  ///< By networks, and the batch that was asked for.
};

}  // namespace ballast
