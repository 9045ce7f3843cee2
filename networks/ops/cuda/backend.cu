#include <algorithm>

#include "networks/ops/backend.h"
#include "networks/ops/cuda/launch.cuh"
#include "networks/ops/cuda/passes.cuh"

namespace ballast {
namespace {

using cuda::kLanes;
using cuda::kThreads;

dim3 block_for(int channels) {
  TORCH_CHECK(channels % kLanes == 0 && channels <= kLanes * kThreads, "the GPU ops take up to ",
              kLanes * kThreads, " channels in multiples of ", kLanes, ", not ", channels);
  return dim3(channels / kLanes, kThreads / (channels / kLanes));
}

/// `kernels` holds one for each kind of `Read`.
template <class Job>
void walk(const Job& job, Read read, std::initializer_list<void (*)(Job)> kernels) {
  const auto kernel = kernels.begin()[static_cast<int>(read)];
  cuda::launch(kernel, dim3(job.map.chunks, job.map.batch), block_for(job.map.channels), job);
}

template <class Job>
void reduce(const Job& job) {
  const int per_group = job.sums.group_size() * job.sums.chunks() <= 128 ? 32 : kThreads;
  const dim3 block(per_group, kThreads / per_group), grid(kGroups / block.y, job.sums.batch);
  cuda::launch(cuda::reduce_groups<Job>, grid, block, job);
}

#define FOR_EACH_READ(kernel) {kernel<T, Read::kSame>, kernel<T, Read::kSummed>, kernel<T, Read::kRepeated>}

template <class T>
class CudaBackend final : public Backend {
 public:
  /// Enough chunks for one large sample to fill the device, yet enough pixels to pay for a block's set-up.
  int chunks(int height, int width, int channels) const override {
    const int pixels = height * width, rows = static_cast<int>(block_for(channels).y);
    const int per_chunk = rows * std::clamp(pixels / (rows * 64), 2 * cuda::kInFlight, 32);
    return (pixels + per_chunk - 1) / per_chunk;
  }
  void add(const AddJob& job) const override { walk(job, job.residual.read, FOR_EACH_READ(cuda::add)); }
  void statistics(const StatisticsJob& job) const override { reduce(job); }
  void normalize(const NormalizeJob& job) const override {
    walk(job, job.x.read, FOR_EACH_READ(cuda::normalize));
  }
  void gradient_sums(const GradientJob& job) const override {
    walk(job, job.dy.read, FOR_EACH_READ(cuda::gradient_sums));
  }
  void gradient_statistics(const GradientStatisticsJob& job) const override { reduce(job); }
  void gradient(const GradientJob& job) const override {
    walk(job, job.dy.read, FOR_EACH_READ(cuda::gradient));
  }
};

}  // namespace

const Backend& cuda_backend(c10::ScalarType dtype) {
  static const CudaBackend<float> single;
  static const CudaBackend<__half> half;
  static const CudaBackend<__nv_bfloat16> brain;
  if (dtype == c10::kHalf) return half;
  if (dtype == c10::kBFloat16) return brain;
  return single;
}

}  // namespace ballast
