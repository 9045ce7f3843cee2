// The parts that ADM's denoiser and classifier share.
#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "networks/adm_config.h"
#include "networks/ops/convolution.h"
#include "networks/ops/linear.h"
#include "networks/ops/timestep.h"
#include "networks/weights.h"

namespace ballast {

/// Embeds the timestep and label, and projects the result for all residual blocks in one product.
class Conditioning {
 public:
  Conditioning(const AdmConfig& config, const Weights& weights);

  /// Returns the first of the columns that a block's projection gets.
  int64_t add_projection(const Weights& weights, int64_t columns);
  /// Call after the last projection was added.
  void freeze();

  /// float32 [N, columns]. `labels` is ignored by an unconditional network.
  at::Tensor operator()(const at::Tensor& timesteps, const at::Tensor& labels) const;

 private:
  Linear first_, second_;
  TimestepWaves waves_;
  at::Tensor labels_;
  std::vector<at::Tensor> weights_, biases_;
  int64_t columns_ = 0;
  bool frozen_;
};

/// Maps the concatenation of one or two maps, and the conditioning, to a map.
using Layer = std::function<Features(std::span<Features> parts, const at::Tensor& conditioning)>;

/// One entry of ADM's lists of blocks: a few layers in a row.
struct Stage {
  std::vector<Layer> layers;
  Features operator()(std::span<Features> parts, const at::Tensor& conditioning) const;
};

/// Applied to the [N, H, W, C] map before each residual block's last convolution. Empty except in training.
using Dropout = std::function<at::Tensor(const at::Tensor&)>;

/// Makes the layers of one network.
struct LayerFactory {
  const AdmConfig& config;
  Conditioning& conditioning;
  Dropout dropout;

  [[nodiscard]] Layer residual(const Weights& weights, int64_t inputs, int64_t outputs,
                               Resample how = Resample::kNone) const;
  [[nodiscard]] Layer attention(const Weights& weights, int64_t channels, int64_t heads) const;
  [[nodiscard]] Layer resampler(const Weights& weights, int64_t channels, Resample how) const;
};

/// The stem, the down path and the middle.
class Encoder {
 public:
  Encoder(const LayerFactory& factory, const Weights& weights);

  /// The stem's output and that of each stage, the middle's last. `x` is float32 [N, C, H, W].
  std::vector<Features> operator()(const at::Tensor& x, const at::Tensor& conditioning) const;
  /// The channels of each of those maps.
  [[nodiscard]] const std::vector<int64_t>& widths() const { return widths_; }

 private:
  Convolution stem_;
  std::vector<Stage> stages_;
  std::vector<int64_t> widths_;
  Placement placement_;
};

}  // namespace ballast
