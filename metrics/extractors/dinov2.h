#pragma once

#include "metrics/extractor.h"

namespace ballast {

/// DINOv2 of any size from a Hugging Face folder, or from the safetensors file that has config.json beside
/// it. The pool features are the normalised class token; there are no spatial ones and no logits.
std::unique_ptr<Extractor> load_dinov2(const std::filesystem::path& weights, at::Device device);

}  // namespace ballast
