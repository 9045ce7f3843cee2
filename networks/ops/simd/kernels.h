// The CPU's inner loops. This folder is compiled once for each instruction set, as ATen's own kernels are.
#pragma once

#include <cstdint>

#include "networks/ops/jobs.h"

namespace ballast {

/// A 3x3 convolution by Winograd's F(4x4, 3x3). Both channel counts are multiples of `lanes`.
struct WinogradJob {
  static constexpr int kPoints = 36;
  static constexpr int kBlockTiles = 24;  ///< Tiles that share one read of the weights.
  static constexpr int kSkew = 16;        ///< Keeps the 36 planes of a block out of each other's cache sets.

  const float* x;
  const float* weights;  ///< [panels, 36, inputs, panel]. A panel is two vectors of outputs, or one if odd.
  float* out;
  int batch, height, width, inputs, outputs;
};

/// Each function does one chunk of one sample, or one block of tiles.
struct VectorKernels {
  int lanes;
  void (*add)(const AddJob&, int sample, int chunk);
  void (*normalize)(const NormalizeJob&, int sample, int chunk);
  void (*gradient_sums)(const GradientJob&, int sample, int chunk);
  void (*gradient)(const GradientJob&, int sample, int chunk);
  /// `scratch` holds 36 * (kBlockTiles * (inputs + 2 * lanes) + 2 * kSkew) floats.
  void (*winograd)(const WinogradJob&, int64_t first_tile, int tiles, float* scratch);
};

/// Those of the widest instruction set that ATen finds on this processor.
const VectorKernels& vector_kernels();

}  // namespace ballast
