#pragma once

#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAStream.h>

namespace ballast::cuda {

/// Queues `kernel` on this thread's stream. Unlike <<<>>> it is plain C++, so the tests can run it on a CPU.
template <class Job>
void launch(void (*kernel)(Job), dim3 grid, dim3 block, const Job& job) {
  cudaLaunchConfig_t config{};
  config.gridDim = grid;
  config.blockDim = block;
  config.stream = c10::cuda::getCurrentCUDAStream();
  C10_CUDA_CHECK(cudaLaunchKernelEx(&config, kernel, job));
}

}  // namespace ballast::cuda
