#include "networks/ops/winograd.h"

#include <ATen/Parallel.h>
#include <ATen/ops/kron.h>
#include <ATen/ops/tensor.h>

#include <algorithm>

#include "networks/ops/product.h"

namespace ballast {
namespace {

constexpr int64_t kPoints = WinogradJob::kPoints;

int64_t tiles_of(const at::Tensor& map) {
  return map.size(0) * at::divup(map.size(1), 4) * at::divup(map.size(2), 4);
}

/// [36, tiles, channels]
at::Tensor points_of(const at::Tensor& map, decltype(VectorKernels::transform_input) transform) {
  const auto dense = map.contiguous();
  const int64_t tiles = tiles_of(map), channels = map.size(3), plane = tiles * channels + kSkew;
  const auto points = map.new_empty({kPoints, plane});
  const WinogradJob job{
      .x = dense.const_data_ptr<float>(), .height = map.size(1), .width = map.size(2), .inputs = channels};
  at::parallel_for(0, tiles, 8, [&, out = points.data_ptr<float>()](int64_t begin, int64_t end) {
    for (int64_t tile = begin; tile < end; ++tile) transform(job, tile, out + tile * channels, plane);
  });
  return points.as_strided({kPoints, tiles, channels}, {plane, channels, 1});
}

}  // namespace

Winograd::Winograd(const at::Tensor& weight) : job_{.inputs = weight.size(1), .outputs = weight.size(0)} {
  const VectorKernels& kernels = vector_kernels();
  const int64_t lanes = kernels.lanes;
  job_.panel = job_.outputs % (2 * lanes) == 0 ? 2 * lanes : lanes;
  const int64_t panels = job_.outputs / job_.panel;
  weights_ = weight.reshape({panels, -1, lanes, job_.inputs, 9}).permute({0, 3, 1, 4, 2}).contiguous();
  job_.weights = weights_.const_data_ptr<float>();

  // Transformed weights are four times as large. Wide layers make them as they go, for many tiles at once.
  constexpr int64_t kLargestTransformed = int64_t{128} * 64;
  job_.transformed = job_.inputs * job_.outputs <= kLargestTransformed;
  job_.block = job_.transformed ? 24 : 96;
  if (!job_.transformed) return;
  const auto points = weight.new_empty({panels, 6, 6 * job_.weight_plane()});
  for (int64_t i = 0; i < panels * 6; ++i)
    kernels.transform_kernels(job_, i / 6, static_cast<int>(i % 6),
                              points.data_ptr<float>() + i * points.stride(1));
  weights_ = points;
  job_.weights = weights_.const_data_ptr<float>();
}

at::Tensor Winograd::operator()(const at::Tensor& x) const {
  const auto dense = x.contiguous();
  auto out = x.new_empty({x.size(0), x.size(1), x.size(2), job_.outputs});
  WinogradJob job = job_;
  job.x = dense.const_data_ptr<float>();
  job.out = out.data_ptr<float>();
  job.height = x.size(1);
  job.width = x.size(2);
  const VectorKernels& kernels = vector_kernels();
  const int64_t tiles = tiles_of(x), groups = at::divup(tiles, kernels.group);
  const int64_t blocks = at::divup(tiles, job.block), panels = job.outputs / job.panel;
  const auto first_tile = [&](int64_t block) {
    return std::min(block * groups / blocks * kernels.group, tiles);
  };
  const auto scratch = x.new_empty({at::get_num_threads(), job.scratch()});
  // Threads get equal shares. Where one ends within a block, two threads transform that block's input.
  at::parallel_for(0, blocks * panels, 1, [&](int64_t begin, int64_t end) {
    float* own = scratch.data_ptr<float>() + at::get_thread_num() * scratch.stride(0);
    for (int64_t block = begin / panels; block * panels < end; ++block) {
      kernels.winograd(job, {first_tile(block), first_tile(block + 1)},
                       {std::max<int64_t>(begin - block * panels, 0), std::min(end - block * panels, panels)},
                       own);
    }
  });
  return out;
}

at::Tensor winograd_weight_gradient(const at::Tensor& x, const at::Tensor& dy) {
  static const auto taps = [] {
    const auto g = at::tensor({6., 0., 0., -4., -4., -4., -4., 4., -4., 1., 2., 4., 1., -2., 4., 0., 0., 24.})
                       .view({6, 3})
                       .div(24);
    return at::kron(g, g).t().to(at::kFloat).contiguous();
  }();
  const VectorKernels& kernels = vector_kernels();
  const auto left = points_of(dy, kernels.transform_gradient).mT(),
             right = points_of(x, kernels.transform_input);
  const auto points = x.new_empty({kPoints, dy.size(3), x.size(3)});
  at::parallel_for(0, kPoints, 1, [&](int64_t begin, int64_t end) {
    for (int64_t point = begin; point < end; ++point) write_product(points[point], left[point], right[point]);
  });
  return taps.mm(points.flatten(1)).t().view({dy.size(3), x.size(3), 3, 3});
}

}  // namespace ballast
