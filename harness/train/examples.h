#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <vector>

#include "harness/train/dataset.h"
#include "harness/train/recipe.h"

namespace ballast {

/// Part of a batch, with everything random about it decided.
struct Examples {
  at::Tensor images;             ///< float32 [N, C, H, W] in [-1, 1], clean.
  at::Tensor noise;              ///< Of that shape. Undefined where the images stay clean.
  at::Tensor labels, timesteps;  ///< int64 [N]
  std::vector<uint64_t> dropout_seeds;

  [[nodiscard]] int64_t size() const { return images.size(0); }
  /// Examples [first, first + count), or as many as there are.
  [[nodiscard]] Examples slice(int64_t first, int64_t count, at::Device device) const;
};

/// The endless row of shuffled epochs, cut into batches. It serves one thread at a time.
class ExampleStream {
 public:
  ExampleStream(const Dataset& data, const Recipe& recipe) : data_(data), recipe_(recipe) {}

  /// Positions [first, last) of the batch of `step`, on the CPU. The same whatever was asked before.
  Examples draw(int64_t step, int64_t first, int64_t last);

 private:
  int64_t image_at(int64_t visit);

  const Dataset& data_;
  const Recipe& recipe_;
  int64_t epoch_ = -1;
  std::vector<int64_t> order_;
};

/// Images [first, last) in their order: cropped at the centre, and clean.
Examples plain_examples(const Dataset& data, const AdmConfig& config, int64_t first, int64_t last);

}  // namespace ballast
