// ADM's two networks. Inputs are float32 [N, C, H, W] in [-1, 1] and float32 [N] training timesteps; outputs
// are float32 and differentiable with respect to the image.
#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <vector>

#include "networks/adm_blocks.h"
#include "networks/adm_config.h"
#include "networks/ops/group_norm.h"
#include "networks/weights.h"

namespace ballast {

/// Its stem and head are float32 in any precision. At high noise the guidance is the small difference between
/// the gradient that enters the head and the one that leaves the stem, which magnifies their rounding.
class UNet {
 public:
  UNet(const AdmConfig& config, const Weights& weights, const Dropout& dropout = {});

  /// [N, outputs, H, W]. `labels` is int64 [N].
  at::Tensor operator()(const at::Tensor& x, const at::Tensor& timesteps, const at::Tensor& labels) const;

 private:
  Conditioning conditioning_;
  Encoder encoder_;
  std::vector<Stage> decoder_;
  GroupNorm norm_;
  Convolution head_;
};

class Classifier {
 public:
  struct Output {
    at::Tensor map;  ///< [N, H, W, C], as the attention and adaptive pools see it. Undefined for the others.
    at::Tensor logits;  ///< [N, outputs]
  };

  Classifier(const AdmConfig& config, const Weights& weights, const Dropout& dropout = {});
  Output operator()(const at::Tensor& x, const at::Tensor& timesteps) const;

 private:
  Conditioning conditioning_;
  Encoder encoder_;
  std::function<Output(std::vector<Features>&)> head_;
};

}  // namespace ballast
