#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <functional>

namespace ballast {

/// One worker's part in a computation that `count` workers do together. Each fills its own blocks of a
/// zeroed tensor and the tensors are summed, which is exact, so the worker count changes nothing.
struct Share {
  int index = 0;
  int count = 1;
  /// Replaces a contiguous float32, float64 or int64 tensor by its sum over the workers.
  std::function<void(at::Tensor&)> sum = [](at::Tensor&) {};
  /// Called between blocks. It may throw to end the work.
  std::function<void()> between_blocks = [] {};

  [[nodiscard]] bool owns(int64_t block) const { return block % count == index; }
};

}  // namespace ballast
