#pragma once

#include "metrics/extractor.h"

namespace ballast {

/// The Fashion-MNIST classifier that stands in for Inception: 128 pool features, 98 spatial ones, 10 logits.
std::unique_ptr<Extractor> load_judge(const std::filesystem::path& weights, at::Device device);

}  // namespace ballast
