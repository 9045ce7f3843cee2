#pragma once

#include <c10/util/Exception.h>
#include <fmt/format.h>

#include <functional>
#include <stdexcept>

namespace ballast {

/// Calls `work`, which takes `batch` samples at a time. When the device's memory runs out, it calls
/// `free_memory` and tries again, and after that halves `batch`, down to `least`.
inline void halve_until_it_fits(int64_t& batch, int64_t least, const std::function<void()>& work,
                                const std::function<void()>& free_memory) {
  for (bool freed = false;; freed = true) {
    try {
      return work();
    } catch (const c10::OutOfMemoryError&) {
      if (freed && batch <= least) {
        throw std::runtime_error(fmt::format(
            "out of GPU memory at a batch of {}; {}", batch,
            least == 1 ? "these networks need a larger GPU, or one that no other process is using"
                       : "a deterministic row keeps the batch that it began with, so continue it on a GPU "
                         "with more free memory, or start it again with --fresh and a smaller batch"));
      }
    }
    free_memory();
    if (freed) batch = (batch + 1) / 2;
    fmt::print(stderr, "out of GPU memory: loading the networks afresh, for {} samples at a time\n", batch);
  }
}

}  // namespace ballast
