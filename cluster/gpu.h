// What the rest of Ballast needs from CUDA. A build without it sees no GPUs.
#pragma once

#include <cstdint>
#include <string>

namespace ballast {

struct GpuInfo {
  std::string name, uuid;
  int64_t memory = 0;
};

bool built_with_cuda();
/// Those that CUDA can use.
int visible_gpus();
/// Makes it this thread's device.
GpuInfo select_gpu(int index);
/// The versions of CUDA, cuDNN and NCCL.
std::string gpu_libraries();

/// The most bytes that LibTorch has held on this thread's device since the last call.
int64_t take_peak_gpu_memory();
void release_cached_gpu_memory();

}  // namespace ballast
