#include "networks/ops/convolution.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/linear.h>

#include "networks/ops/launch.h"
#include "networks/ops/product.h"
#include "networks/ops/pullback.h"

namespace ballast {
namespace {

at::Tensor joined(std::span<const Features> parts) {
  return parts.size() == 1 ? parts[0].values : at::cat({parts[0].values, parts[1].values}, 3);
}

}  // namespace

Convolution::Convolution(const Weights& weights, at::IntArrayRef shape, Resample how)
    : weight_(weights.take("weight", shape)),
      bias_(weights.take("bias", shape[0])),
      resample_(how),
      placement_(weights.placement()) {
  if (shape.size() == 3) weight_ = weight_.unsqueeze(3);
  if (!placement_.fused()) return;
  // A GPU's filter rounds its weight itself, after arranging it.
  filter_ =
      freeze_filter((weight_.is_cpu() ? placement_.stored(weight_) : weight_).detach(), how, placement_);
  if (placement_.frozen) weight_.reset();
}

void Convolution::project_shortcut(const Weights& weights, int64_t inputs) {
  projection_ = weights.take("weight", {bias_.size(0), inputs, 1, 1}).flatten(1);
  bias_ = bias_ + weights.take("bias", bias_.size(0));
  if (filter_) projection_ = placement_.stored(projection_);
}

Features Convolution::operator()(const at::Tensor& x, const Shortcut& shortcut) const {
  if (!filter_) return finish_plain(without_bias(x), shortcut);
  const auto [values, sums] = finish_fused(without_bias(x), shortcut);
  return {placement_.stored(values), sums};
}

at::Tensor Convolution::without_bias(const at::Tensor& x) const {
  if (!filter_) {
    const auto images = channels_first(resample_ == Resample::kDouble ? resample(x, resample_) : x);
    const int64_t stride = resample_ == Resample::kHalve ? 2 : 1;
    return channels_last(at::conv2d(images, weight_.to(x.scalar_type()), {}, stride, weight_.size(2) / 2));
  }
  const auto input = x.detach(), out = filter_->apply(input);
  const auto adjoint = [filter = filter_, shape = x.sizes().vec(),
                        wanted = x.requires_grad()](const Tensors& dy) {
    return Tensors{wanted ? filter->adjoint(dy[0], shape) : at::Tensor()};
  };
  if (!weight_.defined()) return placement_.stored(with_pullback({x}, {out}, adjoint)[0]);
  return with_pullback({x, weight_}, {out},
                       [=, weight = weight_.detach(), how = resample_](const Tensors& dy) {
                         return Tensors{adjoint(dy)[0], weight_gradient(weight, how, input, dy[0])};
                       })[0];
}

Features Convolution::finish_plain(const at::Tensor& raw, const Shortcut& shortcut) const {
  auto out = raw + bias_;
  if (projection_.defined()) {
    out = out + at::linear(joined(shortcut.parts), projection_.to(raw.scalar_type()));
  } else if (!shortcut.parts.empty()) {
    out = out + resample(joined(shortcut.parts), shortcut.resample);
  }
  return {out.to(raw.scalar_type())};
}

Features Convolution::finish_fused(const at::Tensor& raw, const Shortcut& shortcut) const {
  const auto out = raw.detach(), projection = projection_.defined() ? projection_.detach() : at::Tensor();
  const bool learns = weight_.defined();
  Tensors inputs{raw, bias_}, kept;
  std::vector<int64_t> widths;
  at::Tensor residual;
  if (projection.defined()) {
    inputs.push_back(projection_);
    for (int64_t first = 0; const auto& part : shortcut.parts) {
      const auto pixels = part.values.detach().flatten(0, 2);
      inputs.push_back(part.values);
      widths.push_back(pixels.size(1));
      if (learns) kept.push_back(pixels);
      add_product(out.flatten(0, 2), pixels, projection.narrow(1, first, widths.back()).t());
      first += widths.back();
    }
  } else if (!shortcut.parts.empty()) {
    inputs.push_back(joined(shortcut.parts));
    residual = readable(inputs.back().detach());
  }
  const auto sums = new_sums(out);
  backend_for(out).add({map_of(out), out.const_data_ptr(), bias_.const_data_ptr<float>(),
                        source_of(residual, shortcut.resample), out.data_ptr(), sums_of(sums)});

  const auto pullback = [projection, widths, kept, learns, how = shortcut.resample,
                         last_shape = inputs.back().sizes().vec(),
                         has_residual = residual.defined()](const Tensors& incoming) {
    const auto dy = incoming[0].contiguous();
    Tensors result{dy, learns ? dy.sum({0, 1, 2}) : at::Tensor()};
    if (projection.defined()) {
      Tensors columns;
      for (const auto& pixels : kept) columns.push_back(product(dy.flatten(0, 2).t(), pixels));
      result.push_back(learns ? at::cat(columns, 1) : at::Tensor());
      for (const auto& part : product(dy, projection).split_with_sizes(widths, 3)) result.push_back(part);
    } else if (has_residual) {
      result.push_back(how == Resample::kNone ? dy
                                              : fill_from(adjoint_source(dy, how), dy.new_empty(last_shape)));
    }
    return result;
  };
  return {with_pullback(inputs, {out}, pullback)[0], sums};
}

}  // namespace ballast
