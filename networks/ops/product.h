// Matrix products, without autograd. In float32 on a CPU they go to oneDNN's kernels: ATen would call MKL,
// which leaves AVX-512 unused on AMD's processors. There a row's bits depend on no other row, nor on the
// threads.
#pragma once

#include <ATen/core/Tensor.h>

namespace ballast {

/// [..., K] times [K, N], which may be a transposed view.
at::Tensor product(const at::Tensor& x, const at::Tensor& matrix);

/// [M, K] times [K, N], written or added to `out`, whose rows are dense.
void write_product(at::Tensor out, const at::Tensor& x, const at::Tensor& matrix);
void add_product(const at::Tensor& out, const at::Tensor& x, const at::Tensor& matrix);

}  // namespace ballast
