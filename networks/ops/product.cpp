#include "networks/ops/product.h"

#include <ATen/Parallel.h>
#include <ATen/native/CPUBlas.h>
#include <ATen/ops/mm.h>

#include <algorithm>
#include <array>

#include "networks/ops/simd/kernels.h"

namespace ballast {
namespace {

/// A block of the matrix is copied, dense, into the cache, and then serves this many rows.
constexpr int64_t kRows = 264, kDepth = 256, kColumns = 64;

bool suits_kernels(const at::Tensor& x) {
  return x.is_cpu() && x.scalar_type() == at::kFloat && x.numel() > 0;
}

void multiply(const at::Tensor& out, const at::Tensor& given_x, const at::Tensor& given_matrix, bool add) {
  TORCH_CHECK(given_x.size(1) == given_matrix.size(0) && out.size(0) == given_x.size(0) &&
                  out.size(1) == given_matrix.size(1),
              "cannot multiply ", given_x.sizes(), " by ", given_matrix.sizes(), " into ", out.sizes());
  const int64_t rows = out.size(0), columns = out.size(1), depth = given_x.size(1);
  const auto x = given_x.stride(1) == 1 && given_x.stride(0) >= depth ? given_x : given_x.contiguous();
  const auto matrix =
      given_matrix.stride(0) == 1 || given_matrix.stride(1) == 1 ? given_matrix : given_matrix.contiguous();
  const int64_t panels = at::divup(columns, kColumns), x_stride = std::max(x.stride(0), depth),
                out_stride = std::max(out.stride(0), columns), down = matrix.stride(0),
                across = matrix.stride(1);
  const float *left = x.const_data_ptr<float>(), *right = matrix.const_data_ptr<float>();
  auto* result = out.data_ptr<float>();
  at::parallel_for(0, at::divup(rows, kRows) * panels, 1, [&](int64_t begin, int64_t end) {
    alignas(64) std::array<float, kDepth * kColumns> block;
    for (int64_t task = begin; task < end; ++task) {
      const int64_t row = task / panels * kRows, column = task % panels * kColumns;
      const int64_t height = std::min(kRows, rows - row), width = std::min(kColumns, columns - column);
      for (int64_t k = 0; k < depth; k += kDepth) {
        const int64_t length = std::min(kDepth, depth - k);
        vector_kernels().pack({right + k * down + column * across, length, width, down, across},
                              block.data());
        at::native::cpublas::brgemm(height, width, length, x_stride, width, out_stride, add || k > 0,
                                    left + row * x_stride + k, block.data(),
                                    result + row * out_stride + column,
                                    /*is_vnni=*/false);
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
