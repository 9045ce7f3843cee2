// Every random choice of training. Each is a function of the seed and of where it is made, never of the rank.
#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <vector>

#include "formats/checkpoint.h"
#include "networks/adm_blocks.h"
#include "networks/layout.h"

namespace ballast {

/// Streams of the sampler's generator. They start far above its own, so that no sample starts from a training
/// noise.
enum class Purpose : uint32_t {
  kOrder = 1U << 31,
  kCrop,
  kMirror,
  kTimestep,
  kNoise,
  kLabel,
  kDropout,
  kWeights
};

/// The draws of one place, such as a position in a step's batch. `j` numbers those of one purpose.
struct Chance {
  uint64_t seed = 0;
  int64_t step = 0, position = 0;

  [[nodiscard]] uint64_t bits(Purpose purpose, int64_t j = 0) const;
  [[nodiscard]] int64_t below(int64_t count, Purpose purpose, int64_t j = 0) const;
  [[nodiscard]] bool happens(double probability, Purpose purpose) const;
  /// These fill a dense float32 tensor on the CPU: with standard normal values, and evenly from (-1, 1).
  void fill_normal(const at::Tensor& values, Purpose purpose) const;
  void fill_uniform(const at::Tensor& values, Purpose purpose) const;
};

/// The order in which an epoch visits `count` images.
std::vector<int64_t> shuffled(int64_t count, uint64_t seed, int64_t epoch);

/// For one pass over the examples that have these `seeds`. Empty for a `rate` of 0.
Dropout make_dropout(double rate, const std::vector<uint64_t>& seeds, at::Device device);

/// ADM's initialisation: PyTorch's defaults, with each block's last convolution and a convolutional head at
/// zero.
StateDict initial_weights(const Layout& layout, uint64_t seed);

}  // namespace ballast
