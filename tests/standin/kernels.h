// Runs a CUDA kernel on the host: block after block, with a fibre for each thread.
#pragma once

#include <cstddef>
#include <functional>
#include <span>

namespace ballast::standin {

// NOLINTBEGIN(readability-identifier-naming): these are CUDA's names.
struct dim3 {
  dim3(unsigned across = 1, unsigned down = 1) : x(across), y(down) {}
  unsigned x, y;
};
inline dim3 threadIdx, blockIdx, blockDim;
// NOLINTEND(readability-identifier-naming)

/// Makes the device addresses among a kernel's arguments usable.
void to_host_addresses(std::span<std::byte> arguments);
void launch(const std::function<void()>& kernel, dim3 grid, dim3 block);

void synchronize_threads();
/// The value that the thread at this lane's index xor `distance` gives.
double exchange_in_warp(double value, int distance);

}  // namespace ballast::standin
