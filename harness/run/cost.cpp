#include "harness/run/cost.h"

#include <algorithm>
#include <bit>

namespace ballast {
namespace {

/// Counts only 3x3 convolutions: two in a block, and about three in one of the up path, whose input is wider.
double forward_flops(const NetworkSettings& network) {
  const AdmConfig& config = network.config;
  const auto blocks = static_cast<double>(config.blocks);
  const double convolutions =
      network.role == NetworkSettings::Role::kDenoiser ? 2 * blocks + 3 * (blocks + 1) + 4 : 2 * blocks + 1;
  double flops = 0;
  for (size_t level = 0; level < config.multipliers.size(); ++level) {
    const auto row = static_cast<double>((config.image_size >> level) * config.channels_at(level));
    flops += 18 * convolutions * row * row;
  }
  return flops;
}

}  // namespace

int64_t default_batch(const AdmConfig& denoiser, const Binding& binding, at::ScalarType precision) {
  const auto map_bytes = static_cast<int64_t>(denoiser.image_size * denoiser.image_size *
                                              denoiser.channels_at(0) * c10::elementSize(precision));
  // A CPU is fastest while a map stays in its cache. On a GPU, a step holds about 35 of the largest maps.
  const int64_t budget =
      binding.device.is_cpu() ? 2 << 20 : std::min<int64_t>(binding.memory / 80, 256 << 20);
  return static_cast<int64_t>(std::bit_floor<uint64_t>(std::clamp<int64_t>(budget / map_bytes, 1, 1024)));
}

at::ScalarType default_precision(at::Device device) { return device.is_cuda() ? at::kHalf : at::kFloat; }

double estimated_gpu_seconds(const RowSettings& row) {
  constexpr double kSustainedFlops = 4e14;
  double flops = forward_flops(row.denoiser) * (row.guidance == Guidance::kClean ? 2 : 1);
  if (row.guidance != Guidance::kNone) flops += 2 * forward_flops(row.guide);
  return flops * static_cast<double>(row.process.schedule.size()) / kSustainedFlops;
}

int64_t bytes_per_sample(const RowSettings& row) {
  const std::string& extractor = row.scoring.extractor.kind;
  const int64_t activations = extractor == "inception" ? 2048 + 2023 + 1008
                              : extractor == "fashion" ? 128 + 98 + 10
                                                       : 1536;
  return c10::multiply_integers(row.process.shape) + 4 * activations + 52;
}

}  // namespace ballast
