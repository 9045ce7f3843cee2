#include "networks/ops/cuda/launch.cuh"
#include "sampler/update_job.h"

namespace ballast {
namespace {

constexpr int kThreads = 256;

__global__ void update(const UpdateJob job) {
  const int64_t quad = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  if (quad < job.batch * job.quads()) job(quad);
}

}  // namespace

void run_on_gpu(const UpdateJob& job) {
  const auto blocks = static_cast<unsigned>((job.batch * job.quads() + kThreads - 1) / kThreads);
  cuda::launch(update, blocks, kThreads, job);
}

}  // namespace ballast
