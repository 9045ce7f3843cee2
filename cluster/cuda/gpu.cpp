#include "cluster/gpu.h"

#include <ATen/Context.h>
#include <ATen/cuda/CUDAContextLight.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <fmt/ranges.h>
#include <nccl.h>

#include <vector>

namespace ballast {

bool built_with_cuda() { return true; }

int visible_gpus() { return c10::cuda::device_count(); }

GpuInfo select_gpu(int index) {
  at::globalContext().lazyInitDevice(at::kCUDA);
  c10::cuda::set_device(static_cast<c10::DeviceIndex>(index));
  const cudaDeviceProp& properties = *at::cuda::getCurrentDeviceProperties();
  const std::vector<uint8_t> uuid(std::begin(properties.uuid.bytes), std::end(properties.uuid.bytes));
  return {properties.name, fmt::format("{:02x}", fmt::join(uuid, "")),
          static_cast<int64_t>(properties.totalGlobalMem)};
}

std::string gpu_libraries() {
  int nccl = 0;
  ncclGetVersion(&nccl);
  return fmt::format("CUDA {}.{}, cuDNN {}, NCCL {}", CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10,
                     at::globalContext().versionCuDNN(), nccl);
}

int64_t take_peak_gpu_memory() {
  const auto device = c10::cuda::current_device();
  const int64_t peak = c10::cuda::CUDACachingAllocator::getDeviceStats(device).reserved_bytes[0].peak;
  c10::cuda::CUDACachingAllocator::resetPeakStats(device);
  return peak;
}

void release_cached_gpu_memory() { c10::cuda::CUDACachingAllocator::emptyCache(); }

}  // namespace ballast
