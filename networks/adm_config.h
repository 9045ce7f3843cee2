#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "networks/ops/attention.h"

namespace ballast {

/// How a level changes size: in a residual block, by a convolution, or by bare pooling and enlargement.
enum class Resampling { kBlocks, kConvolution, kPlain };
enum class Pool { kAttention, kAdaptive, kSpatial, kSpatialV2 };

/// The architecture of an ADM denoiser or classifier (Dhariwal and Nichol, 2021).
struct AdmConfig {
  int64_t image_size = 0;
  int64_t channels = 3;
  int64_t outputs = 0;  ///< A denoiser's channels, or a classifier's logits.
  int64_t width = 0;
  std::vector<double> multipliers;
  int64_t blocks = 2;
  std::vector<int64_t> attention;  ///< The feature sizes that have attention.
  int64_t head_channels = 0;       ///< 0: use `heads`.
  int64_t heads = 1;
  int64_t up_heads = 0;  ///< For the up path. 0: the same as `heads`.
  QkvOrder qkv_order = QkvOrder::kLegacy;
  bool scale_shift = true;
  Resampling resampling = Resampling::kBlocks;
  int64_t labels = 0;  ///< Rows of a denoiser's label table; 0 if it is unconditional.
  Pool pool = Pool::kAttention;

  [[nodiscard]] int64_t channels_at(size_t level) const;
  [[nodiscard]] bool attends_at(size_t level) const;
};

/// Throws an `InputError` if no such network can be built.
void check_denoiser(const AdmConfig& config);
void check_classifier(const AdmConfig& config);

/// The official networks (adm64, classifier64, ...) and the bundled Fashion-MNIST ones.
const std::map<std::string, AdmConfig>& denoiser_presets();
const std::map<std::string, AdmConfig>& classifier_presets();

}  // namespace ballast
