// What Ballast's cuda/ folders take from the headers of CUDA, NCCL and LibTorch, under the same names.
// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier)
#pragma once

#include <c10/util/BFloat16.h>
#include <c10/util/Half.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>

#include "tests/standin/device.h"
#include "tests/standin/kernels.h"

// The kernel language. A block's threads take turns, so they can share what is static.
#define __global__
#define __device__
#define __shared__ static
#define __launch_bounds__(...)
#define __expf(x) std::exp(x)
#define __fdividef(x, y) ((x) / (y))
#define __syncthreads() ballast::standin::synchronize_threads()
#define __shfl_xor_sync(mask, value, distance) ballast::standin::exchange_in_warp(value, distance)
using ballast::standin::blockDim;
using ballast::standin::blockIdx;
using ballast::standin::dim3;
using ballast::standin::threadIdx;
using std::min;
using __half = c10::Half;
using __nv_bfloat16 = c10::BFloat16;
struct alignas(16) uint4 {
  unsigned x, y, z, w;
};
struct alignas(16) double2 {
  double x, y;
};

// The runtime.
#define CUDART_VERSION 0
#define C10_CUDA_CHECK(call) call
enum cudaStreamCaptureMode { cudaStreamCaptureModeThreadLocal };

struct cudaStream_t {
  void synchronize() const { ballast::standin::wait_for_device("a stream"); }
};

struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  cudaStream_t stream;
};

template <class Job>
void cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Job), Job job) {
  ballast::standin::to_host_addresses(std::as_writable_bytes(std::span(&job, 1)));
  ballast::standin::launch([kernel, job] { kernel(job); }, config->gridDim, config->blockDim);
}

struct cudaDeviceProp {
  const char* name = "Stand-in GPU";
  struct {
    std::array<char, 1> bytes;
  } uuid;
  size_t totalGlobalMem = size_t{64} << 20;  ///< So little, that default batches are small.
};

// LibTorch.
namespace c10::cuda {

inline int device_count() { return ballast::standin::device_count(); }
inline DeviceIndex current_device() { return ballast::standin::current_device(); }
inline void set_device(DeviceIndex index) { ballast::standin::current_device() = index; }
inline void device_synchronize() { ballast::standin::wait_for_device("the device"); }
inline cudaStream_t getCurrentCUDAStream() { return {}; }
inline cudaStream_t getStreamFromPool() { return {}; }

struct CUDAStreamGuard {
  explicit CUDAStreamGuard(cudaStream_t) {}
};

namespace CUDACachingAllocator {

struct DeviceStats {
  struct {
    int64_t peak;
  } reserved_bytes[1];
};
inline DeviceStats getDeviceStats(DeviceIndex) { return {{{ballast::standin::take_peak_memory()}}}; }
inline void resetPeakStats(DeviceIndex) {}
inline void emptyCache() {}

}  // namespace CUDACachingAllocator
}  // namespace c10::cuda

namespace at::cuda {

const cudaDeviceProp* getCurrentDeviceProperties();

using MempoolId_t = std::pair<uint64_t, uint64_t>;

class CUDAGraph {
 public:
  CUDAGraph();
  CUDAGraph(const CUDAGraph&) = delete;
  CUDAGraph& operator=(const CUDAGraph&) = delete;
  ~CUDAGraph();

  [[nodiscard]] MempoolId_t pool() const { return {1, 0}; }
  void capture_begin(MempoolId_t pool, cudaStreamCaptureMode mode);
  void capture_end();
  void replay();

 private:
  ballast::standin::Graph graph_;
};

}  // namespace at::cuda

// NCCL, over MPI.
enum ncclResult_t { ncclSuccess };
enum ncclDataType_t { ncclUint8, ncclFloat, ncclDouble, ncclInt64 };
enum ncclRedOp_t { ncclSum };
using ncclComm_t = void*;
struct ncclUniqueId {
  char internal[128] = {};
};

inline const char* ncclGetErrorString(ncclResult_t) { return ""; }
inline const char* ncclGetLastError(ncclComm_t) { return ""; }
inline ncclResult_t ncclGetVersion(int*) { return ncclSuccess; }
inline ncclResult_t ncclGetUniqueId(ncclUniqueId*) { return ncclSuccess; }
inline ncclResult_t ncclCommInitRank(ncclComm_t*, int, ncclUniqueId, int) { return ncclSuccess; }
inline ncclResult_t ncclCommAbort(ncclComm_t) { return ncclSuccess; }
inline ncclResult_t ncclGroupStart() { return ncclSuccess; }
inline ncclResult_t ncclGroupEnd() { return ncclSuccess; }
ncclResult_t ncclBroadcast(const void* from, void* to, size_t count, ncclDataType_t type, int root,
                           ncclComm_t, cudaStream_t);
ncclResult_t ncclAllReduce(const void* from, void* to, size_t count, ncclDataType_t type, ncclRedOp_t,
                           ncclComm_t, cudaStream_t);
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier)
