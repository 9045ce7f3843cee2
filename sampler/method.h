#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <functional>
#include <vector>

namespace ballast {

/// The samples to make, and their conditions.
struct Batch {
  at::Tensor indices, labels;       ///< int64 [N], on the CPU.
  std::vector<at::Tensor> tensors;  ///< What the guide needs beside a label, with a sample to a row.

  [[nodiscard]] int64_t size() const { return indices.size(0); }
  [[nodiscard]] Batch slice(int64_t begin, int64_t end) const {
    Batch part{indices.slice(0, begin, end), labels.slice(0, begin, end), tensors};
    for (auto& tensor : part.tensors) tensor = tensor.slice(0, begin, end);
    return part;
  }
};

/// How a sample's class follows from its index.
struct Labelling {
  int64_t classes = 0;  ///< 0: there are none, and every label is 0.
  bool random = false;  ///< Otherwise the index modulo the class count.
};

/// Indices [first, first + count), on the CPU.
Batch make_batch(int64_t first, int64_t count, Labelling labelling, uint64_t seed);

/// The state after a pass. A tensor is undefined where the method has none, and on a GPU it may not have been
/// computed yet.
struct StepView {
  size_t step;  ///< From 0.
  const at::Tensor &x, &gradient, &shaped_gradient, &estimate, &at_estimate, &second_moment;
  bool ends_step;  ///< Some methods take a step more than once.
};

/// Called after each pass. It may throw to abandon the batch.
using Observer = std::function<void(const StepView&)>;

/// Maps samples to float32 [N, C, H, W] images in about [-1, 1], on its device. It owns its loop.
class Method {
 public:
  virtual ~Method() = default;
  virtual at::Tensor sample(const Batch& batch, const Observer& observe) = 0;
};

/// uint8 [N, H, W, C], truncated as ADM does, or rounded as DiT does.
at::Tensor to_bytes(const at::Tensor& images, bool round = false);
/// float32 [N, C, H, W] in [-1, 1].
at::Tensor from_bytes(const at::Tensor& bytes);

}  // namespace ballast
