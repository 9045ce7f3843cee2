#include "networks/ops/attention.h"

#include <ATen/ops/scaled_dot_product_attention.h>

#include <cmath>

namespace ballast {

at::Tensor attend(const at::Tensor& qkv, int64_t heads, QkvOrder order, int64_t queries, bool fused) {
  const auto parts = order == QkvOrder::kLegacy ? qkv.unflatten(2, {heads, 3, -1}).unbind(3)
                                                : qkv.unflatten(2, {3, heads, -1}).unbind(2);
  const auto q = (queries == qkv.size(1) ? parts[0] : parts[0].narrow(1, 0, queries)).transpose(1, 2);
  const auto k = parts[1].transpose(1, 2), v = parts[2].transpose(1, 2);
  const auto plain = [&] {
    const auto scores = q.to(at::kFloat).matmul(k.to(at::kFloat).mT()).div(std::sqrt(q.size(3)));
    return scores.softmax(3).to(v.scalar_type()).matmul(v);
  };
  return (fused ? at::scaled_dot_product_attention(q, k, v) : plain()).transpose(1, 2).flatten(2);
}

}  // namespace ballast
