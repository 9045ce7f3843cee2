#include "networks/ops/attention.h"

#include <ATen/Parallel.h>
#include <ATen/ops/scaled_dot_product_attention.h>

#include <cmath>

#include "networks/ops/product.h"
#include "networks/ops/pullback.h"
#include "networks/torch_internals.h"

namespace ballast {
namespace {

/// The weights of this many queries stay in the cache. Short sequences are left to ATen, which starts faster.
constexpr int64_t kQueries = 96, kShortest = 256;
/// On a GPU, wider heads have one fused kernel, whose repeatable backward pass uses one block for each head.
constexpr int64_t kWidestFusedHead = 256;

/// Calls `work` for each head of each sample, with a function that picks that head from [N, heads, L, D].
template <class Work>
void for_each_head(const at::Tensor& q, const Work& work) {
  // With fewer heads than threads, they go one by one, and the threads share each product.
  const int64_t heads = q.size(0) * q.size(1);
  at::parallel_for(0, heads, heads < at::get_num_threads() ? heads : 1, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i)
      work([&](const at::Tensor& all) { return all[i / q.size(1)][i % q.size(1)]; });
  });
}

/// As ATen's fused attention, but with `product`. The backward pass makes the weights again.
at::Tensor attend_in_blocks(const Tensors& inputs) {
  const double scale = 1 / std::sqrt(inputs[0].size(3));
  const auto q = inputs[0].detach().mul(scale), k = inputs[1].detach(), v = inputs[2].detach();
  const auto out = q.new_empty({q.size(0), q.size(2), q.size(1), q.size(3)}).transpose(1, 2);
  for_each_head(q, [&](const auto& head) {
    const auto queries = head(q).split(kQueries), outs = head(out).split(kQueries);
    const auto keys = head(k).t(), values = head(v);
    for (size_t i = 0; i < queries.size(); ++i)
      write_product(outs[i], product(queries[i], keys).softmax(1), values);
  });
  return with_pullback(inputs, {out}, [=](const Tensors& dy) {
    const auto dq = q.new_empty(q.sizes()), dk = k.new_zeros(k.mT().sizes()),
               dv = v.new_zeros(v.mT().sizes());
    for_each_head(q, [&](const auto& head) {
      const auto queries = head(q).split(kQueries), douts = head(dy[0]).split(kQueries),
                 dqs = head(dq).split(kQueries);
      const auto keys = head(k).contiguous(), values = head(v).contiguous();
      for (size_t i = 0; i < queries.size(); ++i) {
        const auto weights = product(queries[i], keys.t()).softmax(1);
        const auto dscores = softmax_pullback(weights, product(douts[i], values.t()));
        write_product(dqs[i], dscores, keys);
        add_product(head(dk), queries[i].t(), dscores);
        add_product(head(dv), douts[i].t(), weights);
      }
    });
    return Tensors{dq.mul_(scale), dk.mT(), dv.mT()};
  })[0];
}

}  // namespace

at::Tensor attend(const at::Tensor& qkv, int64_t heads, QkvOrder order, int64_t queries, bool fused) {
  const auto parts = order == QkvOrder::kLegacy ? qkv.unflatten(2, {heads, 3, -1}).unbind(3)
                                                : qkv.unflatten(2, {3, heads, -1}).unbind(2);
  const auto q = (queries == qkv.size(1) ? parts[0] : parts[0].narrow(1, 0, queries)).transpose(1, 2);
  const auto k = parts[1].transpose(1, 2), v = parts[2].transpose(1, 2);
  const auto weighted_by = [&](const at::Tensor& scores) {
    return scores.softmax(3).to(v.scalar_type()).matmul(v);
  };
  const double root = std::sqrt(q.size(3));
  const auto out = !fused ? weighted_by(q.to(at::kFloat).matmul(k.to(at::kFloat).mT()).div(root))
                   : qkv.is_cuda() && q.size(3) > kWidestFusedHead ? weighted_by(q.div(root).matmul(k.mT()))
                   : qkv.is_cpu() && queries >= kShortest ? attend_in_blocks({q, k, v})
                                                          : at::scaled_dot_product_attention(q, k, v);
  return out.transpose(1, 2).flatten(2);
}

}  // namespace ballast
