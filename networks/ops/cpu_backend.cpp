#include <ATen/Parallel.h>
#include <ATen/Version.h>

#include <algorithm>

#include "networks/ops/backend.h"
#include "networks/ops/simd/kernels.h"

namespace ballast {

// Defined by the several builds of simd/kernels.cpp.
namespace DEFAULT {
extern const VectorKernels kKernels;
}
namespace AVX2 {
extern const VectorKernels kKernels;
}
namespace AVX512 {
extern const VectorKernels kKernels;
}

const VectorKernels& vector_kernels() {
#ifdef __x86_64__
  static const std::string capability = at::get_cpu_capability();
  if (capability == "AVX512") return AVX512::kKernels;
  if (capability == "AVX2") return AVX2::kKernels;
#endif
  return DEFAULT::kKernels;
}

namespace {

template <class Job>
void for_each_chunk(void (*kernel)(const Job&, int, int), const Job& job) {
  const int chunks = job.map.chunks;
  at::parallel_for(0, int64_t{job.map.batch} * chunks, 1, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i)
      kernel(job, static_cast<int>(i / chunks), static_cast<int>(i % chunks));
  });
}

template <class Job>
void for_each_group(const Job& job) {
  const int size = job.sums.group_size(), chunks = job.sums.chunks();
  at::parallel_for(0, int64_t{job.sums.batch} * kGroups, kGroups, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int sample = static_cast<int>(i / kGroups), first = static_cast<int>(i % kGroups) * size;
      Pair total;
      for (int chunk = 0; chunk < chunks; ++chunk) {
        for (int c = first; c < first + size; ++c) {
          const Pair term = job.term(sample, chunk, c);
          total = {total.first + term.first, total.second + term.second};
        }
      }
      for (int c = first; c < first + size; ++c) job.finish(sample, c, total);
    }
  });
}

class CpuBackend final : public Backend {
 public:
  [[nodiscard]] int chunks(int height, int width, int channels) const override {
    constexpr int64_t kChunkElements = 1 << 15;
    return static_cast<int>(
        std::clamp<int64_t>(int64_t{height} * width * channels / kChunkElements, 1, height));
  }
  void add(const AddJob& job) const override { for_each_chunk(kernels_.add, job); }
  void statistics(const StatisticsJob& job) const override { for_each_group(job); }
  void normalize(const NormalizeJob& job) const override { for_each_chunk(kernels_.normalize, job); }
  void gradient_sums(const GradientJob& job) const override { for_each_chunk(kernels_.gradient_sums, job); }
  void gradient_statistics(const GradientStatisticsJob& job) const override { for_each_group(job); }
  void gradient(const GradientJob& job) const override { for_each_chunk(kernels_.gradient, job); }

 private:
  const VectorKernels& kernels_ = vector_kernels();
};

}  // namespace

const Backend& cpu_backend() {
  static const CpuBackend backend;
  return backend;
}

}  // namespace ballast
