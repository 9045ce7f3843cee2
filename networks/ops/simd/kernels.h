// The CPU's inner loops. This folder is compiled once for each instruction set, as ATen's own kernels are.
#pragma once

#include <cstdint>

#include "networks/ops/jobs.h"

namespace ballast {

/// Added to the length of planes that are used together, to keep them out of each other's cache sets.
inline constexpr int64_t kSkew = 16;

struct Range {
  int64_t begin, end;
  [[nodiscard]] int64_t size() const { return end - begin; }
};

/// A 3x3 convolution by Winograd's F(4x4, 3x3). Both channel counts are multiples of `lanes`.
struct WinogradJob {
  static constexpr int kPoints = 36;

  const float* x;
  /// The 3x3 kernels, [outputs / panel, inputs * panel / lanes, 9, lanes]; or, if they are `transformed`,
  /// [outputs / panel, 36, weight_plane].
  const float* weights;
  bool transformed;
  float* out;
  int64_t height, width, inputs, outputs;
  int64_t panel;  ///< Outputs that are made together: one or two vectors.
  int64_t block;  ///< Tiles that share one read of the weights. A multiple of `group`.

  [[nodiscard]] int64_t weight_plane() const { return inputs * panel + kSkew; }
  [[nodiscard]] int64_t input_plane() const { return block * inputs + kSkew; }
  [[nodiscard]] int64_t output_plane() const { return block * panel + kSkew; }
  [[nodiscard]] int64_t scratch() const {
    return kPoints * (input_plane() + output_plane()) + 6 * weight_plane();
  }
};

/// Part of a matrix. One of its two strides is 1.
struct StridedBlock {
  const float* values;
  int64_t rows, columns, down, across;
};

/// A pass does one chunk of one sample.
struct VectorKernels {
  int lanes;
  int group;  ///< Tiles whose products are summed in registers together.
  void (*add)(const AddJob&, int sample, int chunk);
  void (*normalize)(const NormalizeJob&, int sample, int chunk);
  void (*gradient_sums)(const GradientJob&, int sample, int chunk);
  void (*gradient)(const GradientJob&, int sample, int chunk);
  /// At most one block of tiles.
  void (*winograd)(const WinogradJob&, Range tiles, Range panels, float* scratch);
  /// Writes six planes: one row of the 6x6 points of a panel's kernels.
  void (*transform_kernels)(const WinogradJob&, int64_t panel, int row, float* planes);
  /// Each writes one tile of `x` as 36 points, `plane` apart: as an input, or as an output's gradient.
  void (*transform_input)(const WinogradJob&, int64_t tile, float* points, int64_t plane);
  void (*transform_gradient)(const WinogradJob&, int64_t tile, float* points, int64_t plane);
  /// Adds `left`, transposed, times `right` to a dense matrix. The rows of both are dense, and whole vectors.
  void (*add_outer_products)(const StridedBlock& left, const StridedBlock& right, float* out);
  /// Copies it, row after row.
  void (*pack)(const StridedBlock&, float* dense);
};

/// Those of the widest instruction set that ATen finds on this processor.
const VectorKernels& vector_kernels();

}  // namespace ballast
