#include "harness/run/cost.h"

#include <algorithm>
#include <bit>

namespace ballast {
namespace {

using Family = NetworkSettings::Family;

double squared(int64_t value) { return static_cast<double>(value) * static_cast<double>(value); }

/// Counts only 3x3 convolutions and a transformer's products. `side` is that of the images. A script is
/// taken to be a quarter of ADM-256 at that size.
double forward_flops(const NetworkSettings& network, int64_t side) {
  const AdmConfig& config = network.config;
  const auto blocks = static_cast<double>(config.blocks);
  if (network.family == Family::kScript) return network.name == "rule" ? 0 : 1e7 * squared(side);
  if (network.family == Family::kDit)
    return 25 * blocks * squared(config.image_size / network.patch * config.width);
  if (network.family == Family::kVgg) return 18 * 10 * squared(side * config.width);

  double flops = 0;
  if (network.family == Family::kVae) {
    for (size_t level = 0; level < network.vae.widths.size(); ++level)
      flops += 18 * (2 * static_cast<double>(network.vae.blocks) + 2) *
               squared((side >> level) * network.vae.widths[level]);
    return flops;
  }
  // Two convolutions in a block, and about three in one of the up path, whose input is wider.
  const double convolutions =
      network.role == NetworkSettings::Role::kDenoiser ? 2 * blocks + 3 * (blocks + 1) + 4 : 2 * blocks + 1;
  for (size_t level = 0; level < config.multipliers.size(); ++level)
    flops += 18 * convolutions * squared((config.image_size >> level) * config.channels_at(level));
  return flops;
}

/// The values in a sample's largest feature map, or in one that would take as much memory.
int64_t largest_map(const RowSettings& row) {
  const AdmConfig& config = row.denoiser.config;
  const int64_t pixels = row.image_shape[1] * row.image_shape[2];
  if (row.denoiser.family == Family::kAdm && !row.decoder) return pixels * config.channels_at(0);
  if (row.denoiser.family == Family::kScript || !row.decoder || row.decoder->family == Family::kScript)
    return pixels * 256;
  const int64_t side = config.image_size / row.denoiser.patch;
  return pixels * row.decoder->vae.widths[0] + side * side * config.width * config.blocks / 2;
}

}  // namespace

int64_t default_batch(const RowSettings& row, const Binding& binding, at::ScalarType precision) {
  const int64_t map_bytes =
      largest_map(row) *
      static_cast<int64_t>(c10::elementSize(Placement{binding.device, precision}.dtype())) *
      (row.cfg.weight == 1 ? 1 : 2);
  // A CPU is fastest while a map stays in its cache, but needs enough pixels for each read of the weights. On
  // a GPU, a step holds about 35 of the largest maps.
  const int64_t on_cpu =
      std::max((2 << 20) / map_bytes, (1 << 14) / (row.image_shape[1] * row.image_shape[2]));
  const int64_t on_gpu = std::min<int64_t>(binding.memory / 80, (row.decoder ? 512 : 256) << 20);
  return static_cast<int64_t>(std::bit_floor<uint64_t>(
      std::clamp<int64_t>(binding.device.is_cpu() ? on_cpu : on_gpu / map_bytes, 1, 1024)));
}

double estimated_flops(const RowSettings& row) {
  const Technique& technique = row.process.technique;
  double denoiser = 0, guide = 0;
  for (const auto* network : row.networks())
    (network == &row.denoiser ? denoiser : guide) += forward_flops(*network, row.image_shape[1]);
  double pass = denoiser * (row.guidance == Guidance::kClean ? 2 : 1) * (row.cfg.weight == 1 ? 1 : 2);
  if (row.guidance != Guidance::kNone)
    pass += 2 * guide * (1 + technique.refinements) * technique.smoothing_draws;
  double flops = 0;
  for (const Level& level : row.process.schedule) flops += pass * technique.passes_at(level);
  return flops;
}

double estimated_gpu_seconds(const RowSettings& row) {
  constexpr double kSustainedFlops = 4e14;
  return estimated_flops(row) / kSustainedFlops;
}

bool is_small(const NetworkSettings& network, int64_t side) { return forward_flops(network, side) < 5e9; }

int64_t bytes_per_sample(const RowSettings& row) {
  const std::string& extractor = row.scoring.extractor.kind;
  const int64_t activations = !row.scoring.has_reference() ? 0
                              : extractor == "inception"   ? 2048 + 2023 + 1008
                              : extractor == "fashion"     ? 128 + 98 + 10
                                                           : 1536;
  return c10::multiply_integers(row.image_shape) + 4 * activations + 52;
}

}  // namespace ballast
