#include "cluster/gpu.h"
#include "cluster/transport.h"

namespace ballast {

bool built_with_cuda() { return false; }
int visible_gpus() { return 0; }
GpuInfo select_gpu(int) { throw std::logic_error("built without CUDA"); }
std::string gpu_libraries() { return "no CUDA"; }
int64_t take_peak_gpu_memory() { return 0; }
void release_cached_gpu_memory() {}
std::unique_ptr<Transport> nccl_transport(World&) { throw std::logic_error("built without CUDA"); }

}  // namespace ballast
