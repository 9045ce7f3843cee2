#include "networks/ops/linear.h"

#include <ATen/ops/linear.h>

#include "networks/ops/product.h"
#include "networks/ops/pullback.h"

namespace ballast {

Linear::Linear(const Weights& weights, at::IntArrayRef shape, at::ScalarType dtype)
    : weight_(weights.take("weight", shape).flatten(1)), bias_(weights.take("bias", shape[0])) {
  const Placement& placement = weights.placement();
  if (!placement.frozen) return;
  weight_ = weight_.to(dtype);
  bias_ = bias_.to(dtype);
  by_product_ = placement.device.is_cpu() && placement.fused();
}

at::Tensor Linear::operator()(const at::Tensor& x) const {
  if (!by_product_) return at::linear(x, weight_.to(x.scalar_type()), bias_.to(x.scalar_type()));
  return with_pullback({x}, {product(x.detach(), weight_.t()).add_(bias_)},
                       [weight = weight_](const Tensors& dy) { return Tensors{product(dy[0], weight)}; })[0];
}

}  // namespace ballast
