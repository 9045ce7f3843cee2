#pragma once

#include <ATen/core/Tensor.h>

namespace ballast {

/// How the channels of a joint projection are read: (head, q/k/v, d) or (q/k/v, head, d).
enum class QkvOrder { kLegacy, kNew };

/// Multi-head self-attention of the first `queries` tokens: [N, L, 3C] gives [N, queries, C].
at::Tensor attend(const at::Tensor& qkv, int64_t heads, QkvOrder order, int64_t queries, bool fused);

}  // namespace ballast
