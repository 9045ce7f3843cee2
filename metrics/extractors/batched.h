#pragma once

#include "metrics/extractor.h"

namespace ballast {

/// What all extractors share: checking the images, and working through them a few at a time with TF32 off.
class BatchedExtractor : public Extractor {
 public:
  [[nodiscard]] Activations extract(const at::Tensor& images) const final;

 protected:
  BatchedExtractor(at::Device device, int64_t batch) : device_(device), batch_(batch) {}

  /// `images` is uint8 [n, C, H, W] on the device, with C of 1 or 3.
  [[nodiscard]] virtual Activations forward(const at::Tensor& images) const = 0;

 private:
  at::Device device_;
  int64_t batch_;
};

}  // namespace ballast
