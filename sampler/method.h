#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <functional>

namespace ballast {

/// The samples to make: their indices and conditions, each int64 [N].
struct Batch {
  at::Tensor indices, labels;

  [[nodiscard]] int64_t size() const { return indices.size(0); }
  [[nodiscard]] Batch slice(int64_t begin, int64_t end) const {
    return {indices.slice(0, begin, end), labels.slice(0, begin, end)};
  }
};

/// How a sample's class follows from its index.
struct Labelling {
  int64_t classes = 0;  ///< 0: there are none, and every label is 0.
  bool random = false;  ///< Otherwise the index modulo the class count.
};

/// Indices [first, first + count), on the CPU.
Batch make_batch(int64_t first, int64_t count, Labelling labelling, uint64_t seed);

/// The state after a step. On a GPU these tensors may not have been computed yet.
struct StepView {
  size_t step;  ///< From 0.
  const at::Tensor &x, &gradient, &shaped_gradient;
};

/// Called after each step. It may throw to abandon the batch.
using Observer = std::function<void(const StepView&)>;

/// Maps samples to float32 [N, C, H, W] images in about [-1, 1], on its device. It owns its loop.
class Method {
 public:
  virtual ~Method() = default;
  virtual at::Tensor sample(const Batch& batch, const Observer& observe) = 0;
};

/// uint8 [N, H, W, C], truncated as ADM does.
at::Tensor to_bytes(const at::Tensor& images);

}  // namespace ballast
