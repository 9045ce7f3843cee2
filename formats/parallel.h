#pragma once

#include <ATen/Parallel.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <vector>

namespace ballast {

/// Calls `task` for each index below `count` on LibTorch's threads. Tasks may differ a thousandfold in cost,
/// so a thread takes the next one instead of a fixed share. Of several errors, the lowest index's is thrown.
template <class Task>
void for_each_index(int64_t count, const Task& task) {
  std::vector<std::exception_ptr> errors(count);
  std::atomic<int64_t> next = 0;
  at::parallel_for(0, std::min<int64_t>(count, at::get_num_threads()), 1, [&](int64_t, int64_t) {
    for (int64_t index = next++; index < count; index = next++) {
      try {
        task(index);
      } catch (...) {
        errors[index] = std::current_exception();
        next = count;
      }
    }
  });
  for (const auto& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

}  // namespace ballast
