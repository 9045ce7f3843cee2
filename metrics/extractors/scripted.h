#pragma once

#include "metrics/extractor.h"

namespace ballast {

/// A user's TorchScript module, which returns pool features, (pool, logits) or (pool, spatial, logits).
std::unique_ptr<Extractor> load_scripted(const std::filesystem::path& path, const ScriptInput& input,
                                         at::Device device);

}  // namespace ballast
