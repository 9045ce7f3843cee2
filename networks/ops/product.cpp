#include "networks/ops/product.h"

#include <ATen/Parallel.h>
#include <ATen/ops/mm.h>

#include <algorithm>
#include <array>

#include "networks/ops/simd/kernels.h"
#include "networks/torch_internals.h"

namespace ballast {
namespace {

/// A block of the matrix is copied, dense, into the cache, and then serves this many rows.
constexpr int64_t kRows = 264, kDepth = 256, kColumns = 64;

bool suits_kernels(const at::Tensor& x) {
  return x.is_cpu() && x.scalar_type() == at::kFloat && x.numel() > 0;
}

at::Tensor with_unit_stride(const at::Tensor& matrix) {
  return matrix.stride(0) == 1 || matrix.stride(1) == 1 ? matrix : matrix.contiguous();
}

StridedBlock whole(const at::Tensor& matrix) {
  return {matrix.const_data_ptr<float>(), matrix.size(0), matrix.size(1), matrix.stride(0), matrix.stride(1)};
}

StridedBlock part_of(const StridedBlock& all, int64_t row, int64_t rows, int64_t column, int64_t columns) {
  return {all.values + row * all.down + column * all.across, std::min(rows, all.rows - row),
          std::min(columns, all.columns - column), all.down, all.across};
}

StridedBlock packed(const StridedBlock& block, float* dense) {
  vector_kernels().pack(block, dense);
  return {dense, block.rows, block.columns, block.columns, 1};
}

void multiply(const at::Tensor& out, const at::Tensor& x, const at::Tensor& matrix, bool add) {
  TORCH_CHECK(x.size(1) == matrix.size(0) && out.size(0) == x.size(0) && out.size(1) == matrix.size(1),
              "cannot multiply ", x.sizes(), " by ", matrix.sizes(), " into ", out.sizes());
  const std::array factors{with_unit_stride(x), with_unit_stride(matrix)};
  const StridedBlock left = whole(factors[0]), right = whole(factors[1]);
  const int64_t panels = at::divup(right.columns, kColumns), stride = std::max(out.stride(0), right.columns);
  auto* result = out.data_ptr<float>();
  at::parallel_for(0, at::divup(left.rows, kRows) * panels, 1, [&](int64_t begin, int64_t end) {
    alignas(64) std::array<float, kRows * kDepth> left_copy;
    alignas(64) std::array<float, kDepth * kColumns> right_copy;
    for (int64_t task = begin; task < end; ++task) {
      const int64_t row = task / panels * kRows, column = task % panels * kColumns;
      for (int64_t k = 0; k < left.columns; k += kDepth) {
        StridedBlock a = part_of(left, row, kRows, k, kDepth);
        if (a.across != 1 || a.down < a.columns) a = packed(a, left_copy.data());
        const StridedBlock b = packed(part_of(right, k, kDepth, column, kColumns), right_copy.data());
        multiply_block({a.rows, b.columns, b.rows, a.values, b.values, result + row * stride + column, a.down,
                        b.down, stride, add || k > 0});
      }
    }
  });
}

}  // namespace

at::Tensor product(const at::Tensor& x, const at::Tensor& matrix) {
  if (!suits_kernels(x)) return x.matmul(matrix);
  auto shape = x.sizes().vec();
  shape.back() = matrix.size(1);
  auto out = x.new_empty(shape);
  multiply(out.flatten(0, -2), x.flatten(0, -2), matrix, false);
  return out;
}

void write_product(at::Tensor out, const at::Tensor& x, const at::Tensor& matrix) {
  if (suits_kernels(x)) return multiply(out, x, matrix, false);
  at::mm_out(out, x, matrix);
}

void add_product(const at::Tensor& out, const at::Tensor& x, const at::Tensor& matrix) {
  if (suits_kernels(x)) return multiply(out, x, matrix, true);
  out.addmm_(x, matrix);
}

}  // namespace ballast
