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

/// The 36 points of a block of a map's tiles.
class Points {
 public:
  using Transform = decltype(VectorKernels::transform_input);

  Points(const at::Tensor& map, int64_t block, Transform transform)
      : map_(map.contiguous()),
        job_{.x = map_.const_data_ptr<float>(),
             .height = map.size(1),
             .width = map.size(2),
             .inputs = map.size(3)},
        transform_(transform),
        stride_(job_.inputs + kSkew),
        plane_(block * stride_ + kSkew),
        storage_(map.new_empty({kPoints, plane_})),
        values_(storage_.data_ptr<float>()) {}

  void load(int64_t row, int64_t tile) { transform_(job_, tile, values_ + row * stride_, plane_); }
  /// [rows, channels]
  [[nodiscard]] StridedBlock at(int64_t point, int64_t rows) const {
    return {values_ + point * plane_, rows, job_.inputs, stride_, 1};
  }

 private:
  at::Tensor map_;
  WinogradJob job_;
  Transform transform_;
  int64_t stride_, plane_;
  at::Tensor storage_;
  float* values_;
};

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
  const int64_t tiles = tiles_of(x), inputs = x.size(3), outputs = dy.size(3);
  // A narrow layer's block stays in the cache. A wide layer's sums do not, so it visits them less often.
  const int64_t block = std::clamp<int64_t>(std::min(inputs, outputs), 32, 128);
  Points left(dy, block, kernels.transform_gradient), right(x, block, kernels.transform_input);
  const auto sums = x.new_zeros({kPoints, outputs * inputs});
  for (int64_t first = 0; first < tiles; first += block) {
    const int64_t rows = std::min(block, tiles - first);
    at::parallel_for(0, rows, 4, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        left.load(row, first + row);
        right.load(row, first + row);
      }
    });
    at::parallel_for(0, kPoints, 1, [&, out = sums.data_ptr<float>()](int64_t begin, int64_t end) {
      for (int64_t point = begin; point < end; ++point)
        kernels.add_outer_products(left.at(point, rows), right.at(point, rows),
                                   out + point * outputs * inputs);
    });
  }
  return product(taps, sums).t().view({outputs, inputs, 3, 3});
}

}  // namespace ballast
