#include "networks/ops/linear.h"

#include <ATen/ops/linear.h>

#include "networks/ops/product.h"
#include "networks/ops/pullback.h"

namespace ballast {

Linear::Linear(const Weights& weights, at::IntArrayRef shape, at::ScalarType dtype)
    : weight_(weights.take("weight", shape).flatten(1)), bias_(weights.take("bias", shape[0])) {
  const Placement& placement = weights.placement();
  by_product_ = placement.device.is_cpu() && placement.fused();
  if (!placement.frozen) return;
  weight_ = weight_.to(dtype);
  bias_ = bias_.to(dtype);
}

at::Tensor Linear::operator()(const at::Tensor& x) const {
  if (!by_product_) return at::linear(x, weight_.to(x.scalar_type()), bias_.to(x.scalar_type()));
  const auto weight = weight_.detach(), out = product(x.detach(), weight.t()).add_(bias_.detach());
  const auto kept = weight_.requires_grad() ? x.detach().flatten(0, -2) : at::Tensor();
  return with_pullback({x, weight_, bias_}, {out}, [weight, kept](const Tensors& dy) {
    const auto dx = product(dy[0], weight);
    if (!kept.defined()) return Tensors{dx, {}, {}};
    const auto rows = dy[0].flatten(0, -2);
    return Tensors{dx, product(rows.t(), kept), rows.sum(0)};
  })[0];
}

}  // namespace ballast
