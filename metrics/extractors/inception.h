#pragma once

#include "formats/checkpoint.h"
#include "metrics/extractor.h"

namespace ballast {

/// How the network is run. Only `type` changes the features by more than float32 rounding.
struct InceptionOptions {
  at::ScalarType type = at::kFloat;
  int64_t batch = 0;  ///< 0 suits the device.
};

/// The FID Inception: 2,048 pool features, the 2,023 of sFID, and 1,008 logits without their bias.
/// `source` names the weights in messages.
std::unique_ptr<Extractor> make_inception(StateDict state, const std::string& source, at::Device device,
                                          InceptionOptions options = {});

}  // namespace ballast
