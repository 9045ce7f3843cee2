#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/ops/cat.h>
#include <fmt/format.h>

#include <functional>
#include <stdexcept>
#include <vector>

#include "sampler/method.h"

namespace ballast {

/// Samples `batch` in slices of `slice` samples. When the device's memory runs out, it calls `free_memory`
/// and tries again, and after that halves `slice`, down to `least`. The unit, its indices and its noise stay
/// the same.
inline at::Tensor sample_within_memory(const Batch& batch, int64_t& slice, int64_t least,
                                       const std::function<at::Tensor(const Batch&)>& sample,
                                       const std::function<void()>& free_memory) {
  for (bool freed = false;; freed = true) {
    try {
      std::vector<at::Tensor> parts;
      for (int64_t first = 0; first < batch.size(); first += slice)
        parts.push_back(sample(batch.slice(first, first + slice)));
      return at::cat(parts);
    } catch (const c10::OutOfMemoryError&) {
      if (freed && slice <= least) {
        throw std::runtime_error(fmt::format(
            "out of GPU memory at a batch of {}; {}", slice,
            least == 1 ? "these networks need a larger GPU, or one that no other process is using"
                       : "a deterministic row cannot change its batch, so give a smaller one with --fresh"));
      }
    }
    free_memory();
    if (freed) slice = (slice + 1) / 2;
    fmt::print(stderr, "out of GPU memory: loading the networks afresh, for {} of {} samples at a time\n",
               slice, batch.size());
  }
}

}  // namespace ballast
