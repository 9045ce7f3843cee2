// The decoder of Stable Diffusion's autoencoder (Rombach et al., 2022), in diffusers' naming.
#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <vector>

#include "networks/ops/convolution.h"
#include "networks/ops/group_norm.h"
#include "networks/ops/linear.h"

namespace ballast {

struct VaeConfig {
  int64_t latent_channels = 4, channels = 3;
  std::vector<int64_t> widths{128, 256, 512, 512};  ///< From the finest level.
  int64_t blocks = 3;

  [[nodiscard]] int64_t enlargement() const { return int64_t{1} << (widths.size() - 1); }
};

/// Throws an `InputError` if no such network can be built.
void check_vae(const VaeConfig& config);

class VaeDecoder {
 public:
  VaeDecoder(const VaeConfig& config, const Weights& weights);

  /// Drops a whole autoencoder's encoder, and gives the attention of older files today's names.
  static StateDict tensors_of(const StateDict& file);

  /// float32 [N, latent channels, h, w], unscaled, gives a differentiable float32 image in about [-1, 1].
  at::Tensor operator()(const at::Tensor& latent) const;

 private:
  Linear mix_;
  Convolution stem_;
  std::vector<std::function<Features(Features&)>> layers_;
  GroupNorm norm_;
  Convolution head_;
  Placement placement_;
};

}  // namespace ballast
