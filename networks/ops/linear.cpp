#include "networks/ops/linear.h"

#include <ATen/ops/linear.h>

#include "networks/ops/product.h"
#include "networks/ops/pullback.h"

namespace ballast {

Linear::Linear(const Weights& weights, at::IntArrayRef shape, at::ScalarType precision)
    : weight_(weights.take("weight", shape).flatten(1)),
      bias_(weights.take("bias", shape[0])),
      placement_(weights.placement()),
      by_product_(placement_.device.is_cpu() && placement_.fused()) {
  placement_.precision = precision;
  if (!placement_.frozen) return;
  weight_ = placement_.stored(weight_);
  bias_ = placement_.stored(bias_);
}

at::Tensor Linear::operator()(const at::Tensor& x) const {
  if (by_product_) return placement_.stored(by_product(x));
  return at::linear(x, weight_.to(x.scalar_type()), bias_.to(x.scalar_type()));
}

at::Tensor Linear::by_product(const at::Tensor& x) const {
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
