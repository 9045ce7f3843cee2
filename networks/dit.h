// The diffusion transformer of Peebles and Xie (2023).
#pragma once

#include <ATen/core/Tensor.h>

#include <map>
#include <string>
#include <vector>

#include "networks/ops/linear.h"
#include "networks/ops/timestep.h"
#include "networks/weights.h"

namespace ballast {

struct DitConfig {
  int64_t image_size = 32;  ///< Of the latent.
  int64_t channels = 4, outputs = 8;
  int64_t patch = 2, width = 0, blocks = 0, heads = 0;
  int64_t labels = 1001;  ///< Rows of the label table. The last means "no class".
};

/// Throws an `InputError` if no such network can be built.
void check_dit(const DitConfig& config);

/// The released dit256 and dit512, and every published size from dit_s_8 to dit_xl_2.
const std::map<std::string, DitConfig>& dit_presets();

class Dit {
 public:
  Dit(const DitConfig& config, const Weights& weights);

  /// As `UNet`.
  at::Tensor operator()(const at::Tensor& x, const at::Tensor& timesteps, const at::Tensor& labels) const;

 private:
  struct Block {
    Linear modulation, qkv, projection, widen, narrow;
  };

  DitConfig config_;
  Placement placement_;
  Linear patches_, time_first_, time_second_, final_modulation_, head_;
  TimestepWaves waves_;
  at::Tensor positions_, labels_;
  std::vector<Block> blocks_;
};

}  // namespace ballast
