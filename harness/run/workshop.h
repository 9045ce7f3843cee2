#pragma once

#include <ATen/core/Tensor.h>

#include <map>
#include <memory>
#include <string>

#include "harness/run/plan.h"
#include "metrics/extractor.h"
#include "networks/adm.h"
#include "sampler/probe.h"

namespace ballast {

/// What a rank does with a unit of work.
class Workshop {
 public:
  virtual ~Workshop() = default;
  /// uint8 [N, H, W, C]. Throws `Diverged` if the row cannot be sampled.
  virtual at::Tensor sample(const PlannedRow& row, const Batch& batch) = 0;
  virtual Activations extract(const PlannedRow& row, const at::Tensor& images) = 0;
};

/// `classifier` is null without guidance. `label`, if set, is what the denoiser gets for every sample.
Probe adm_probe(std::shared_ptr<const UNet> denoiser, std::shared_ptr<const Classifier> classifier,
                Guidance guidance, std::optional<int64_t> label);

/// The real one. It loads each network when first needed, and shares it among the rows.
class Networks final : public Workshop {
 public:
  explicit Networks(at::Device device) : device_(device) {}

  at::Tensor sample(const PlannedRow& row, const Batch& batch) override;
  Activations extract(const PlannedRow& row, const at::Tensor& images) override;
  const Extractor& extractor(const ExtractorSettings& settings);

  /// Frees the device of all but the extractors.
  void unload();

 private:
  template <class Network>
  std::shared_ptr<const Network> network(const PlannedRow& row, const NetworkSettings& settings,
                                         at::ScalarType dtype);
  Probe probe(const PlannedRow& row, at::ScalarType dtype);
  at::Tensor sample_at_once(const PlannedRow& row, const Batch& batch);

  at::Device device_;
  std::map<std::string, std::shared_ptr<const void>> networks_;
  std::map<std::string, Probe> probes_;
  std::map<std::string, std::unique_ptr<Extractor>> extractors_;
  std::map<std::string, int64_t> fitting_batches_;
};

}  // namespace ballast
