#include "networks/ops/convolution.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/linear.h>

#include "networks/ops/launch.h"
#include "networks/ops/pullback.h"

namespace ballast {
namespace {

at::Tensor joined(std::span<const Features> parts) {
  return parts.size() == 1 ? parts[0].values : at::cat({parts[0].values, parts[1].values}, 3);
}

}  // namespace

Convolution::Convolution(const Weights& weights, at::IntArrayRef shape, Resample how)
    : weight_(weights.take("weight", shape)), bias_(weights.take("bias", shape[0])), resample_(how) {
  if (shape.size() == 3) weight_ = weight_.unsqueeze(3);
  if (weights.placement().fused()) {
    filter_ = freeze_filter(weight_, how, weights.placement().dtype);
    weight_.reset();
  }
}

void Convolution::project_shortcut(const Weights& weights, int64_t inputs) {
  projection_ = weights.take("weight", {bias_.size(0), inputs, 1, 1}).flatten(1);
  projection_bias_ = weights.take("bias", bias_.size(0));
  if (filter_) {
    projection_ = projection_.to(weights.placement().dtype);
    bias_ += projection_bias_;
  }
}

Features Convolution::operator()(const at::Tensor& x, const Shortcut& shortcut) const {
  return filter_ ? fused(x, shortcut) : plain(x, shortcut);
}

at::Tensor Convolution::without_bias(const at::Tensor& x) const {
  if (filter_) {
    return with_pullback({x}, {filter_->apply(x.detach())},
                         [filter = filter_, shape = x.sizes().vec()](const Tensors& dy) {
                           return Tensors{filter->adjoint(dy[0], shape)};
                         })[0];
  }
  const auto images = channels_first(resample_ == Resample::kDouble ? resample(x, resample_) : x);
  const int64_t stride = resample_ == Resample::kHalve ? 2 : 1;
  return channels_last(at::conv2d(images, weight_.to(x.scalar_type()), {}, stride, weight_.size(2) / 2));
}

Features Convolution::plain(const at::Tensor& x, const Shortcut& shortcut) const {
  auto out = without_bias(x) + bias_;
  if (projection_.defined()) {
    out = out + at::linear(joined(shortcut.parts), projection_.to(x.scalar_type())) + projection_bias_;
  } else if (!shortcut.parts.empty()) {
    out = out + resample(joined(shortcut.parts), shortcut.resample);
  }
  return {out.to(x.scalar_type())};
}

Features Convolution::fused(const at::Tensor& x, const Shortcut& shortcut) const {
  const auto out = filter_->apply(x.detach());
  Tensors inputs{x};
  std::vector<int64_t> widths;
  at::Tensor residual;
  if (projection_.defined()) {
    int64_t first = 0;
    for (const auto& part : shortcut.parts) {
      inputs.push_back(part.values);
      widths.push_back(part.values.size(3));
      out.flatten(0, 2).addmm_(part.values.detach().flatten(0, 2),
                               projection_.narrow(1, first, widths.back()).t());
      first += widths.back();
    }
  } else if (!shortcut.parts.empty()) {
    inputs.push_back(joined(shortcut.parts));
    residual = readable(inputs.back().detach());
  }
  const auto sums = new_sums(out);
  backend_for(out).add({map_of(out), out.const_data_ptr(), bias_.const_data_ptr<float>(),
                        source_of(residual, shortcut.resample), out.data_ptr(), sums_of(sums)});

  const auto pullback = [filter = filter_, projection = projection_, widths, how = shortcut.resample,
                         shape = x.sizes().vec(), last_shape = inputs.back().sizes().vec(),
                         has_residual = residual.defined()](const Tensors& incoming) {
    const auto dy = incoming[0].contiguous();
    Tensors result{filter->adjoint(dy, shape)};
    if (projection.defined()) {
      for (const auto& part : dy.matmul(projection).split_with_sizes(widths, 3)) result.push_back(part);
    } else if (has_residual) {
      result.push_back(how == Resample::kNone ? dy
                                              : fill_from(adjoint_source(dy, how), dy.new_empty(last_shape)));
    }
    return result;
  };
  return {with_pullback(inputs, {out}, pullback)[0], sums};
}

}  // namespace ballast
