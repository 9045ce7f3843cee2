#include "networks/ops/winograd.h"

#include <ATen/Parallel.h>
#include <ATen/ops/kron.h>
#include <ATen/ops/tensor.h>

#include <algorithm>

#include "networks/ops/simd/kernels.h"

namespace ballast {

Winograd::Winograd(const at::Tensor& weight) {
  const auto g = at::tensor({6., 0., 0., -4., -4., -4., -4., 4., -4., 1., 2., 4., 1., -2., 4., 0., 0., 24.})
                     .view({6, 3})
                     .div(24);
  const int64_t outputs = weight.size(0), inputs = weight.size(1), lanes = vector_kernels().lanes;
  const int64_t panel = outputs % (2 * lanes) == 0 ? 2 * lanes : lanes;
  weights_ = weight.to(at::kDouble)
                 .reshape({outputs * inputs, 9})
                 .mm(at::kron(g, g).t())
                 .to(at::kFloat)
                 .view({outputs / panel, panel, inputs, WinogradJob::kPoints})
                 .permute({0, 3, 2, 1})
                 .contiguous();
}

at::Tensor Winograd::operator()(const at::Tensor& x) const {
  const auto dense = x.contiguous();
  auto out = x.new_empty({x.size(0), x.size(1), x.size(2), weights_.size(0) * weights_.size(3)});
  const auto size = [](const at::Tensor& map, int dimension) {
    return static_cast<int>(map.size(dimension));
  };
  const WinogradJob job{dense.const_data_ptr<float>(),
                        weights_.const_data_ptr<float>(),
                        out.data_ptr<float>(),
                        size(x, 0),
                        size(x, 1),
                        size(x, 2),
                        size(x, 3),
                        size(out, 3)};
  const VectorKernels& kernels = vector_kernels();
  constexpr int64_t kBlock = WinogradJob::kBlockTiles;
  const int64_t tiles = x.size(0) * ((job.height + 3) / 4) * ((job.width + 3) / 4);
  const auto scratch =
      x.new_empty({at::get_num_threads(), WinogradJob::kPoints,
                   kBlock * (job.inputs + 2 * kernels.lanes) + int64_t{2} * WinogradJob::kSkew});
  at::parallel_for(0, tiles, kBlock / 4, [&](int64_t begin, int64_t end) {
    float* own = scratch.data_ptr<float>() + at::get_thread_num() * scratch.stride(0);
    for (int64_t first = begin; first < end; first += kBlock) {
      kernels.winograd(job, first, static_cast<int>(std::min(kBlock, end - first)), own);
    }
  });
  return out;
}

}  // namespace ballast
