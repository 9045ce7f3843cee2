#include "networks/vgg.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/max_pool2d.h>
#include <ATen/ops/reflection_pad2d.h>

#include <cmath>

#include "networks/ops/pullback.h"

namespace ballast {
namespace {

/// One pixel of reflection. ATen's own gradient is refused on a GPU when it must be repeatable.
at::Tensor with_border(const at::Tensor& x) {
  const auto padded =
      channels_last(at::reflection_pad2d(channels_first(x.detach()), {1, 1, 1, 1})).contiguous();
  return with_pullback({x}, {padded}, [](const Tensors& incoming) {
    const auto folded = incoming[0].clone();
    for (const int64_t axis : {1, 2}) {
      folded.select(axis, 2).add_(folded.select(axis, 0));
      folded.select(axis, -3).add_(folded.select(axis, -1));
    }
    return Tensors{folded.slice(1, 1, -1).slice(2, 1, -1)};
  })[0];
}

/// The fast convolutions pad with zeros, so the border that those reach is cut off again.
at::Tensor reflected(const Convolution& convolution, const at::Tensor& x) {
  const auto inside = convolution.without_bias(with_border(x)).slice(1, 1, -1).slice(2, 1, -1);
  return (inside + convolution.bias().to(x.scalar_type())).relu_();
}

/// Rows whose squared distance is the mean squared error.
at::Tensor weighted(const at::Tensor& values) {
  const auto rows = values.flatten(1);
  return rows / std::sqrt(static_cast<double>(rows.size(1)));
}

}  // namespace

Vgg::Vgg(const VggConfig& config, const Weights& weights)
    : colours_(weights / "0", {3, 3, 1, 1}), placement_(weights.placement()) {
  const std::vector<std::vector<size_t>> layers{{2, 5}, {9, 12}, {16, 19, 22, 25}, {29, 32, 35, 38}, {42}};
  int64_t channels = 3;
  for (const auto& indices : layers) {
    const int64_t width = config.width << std::min<size_t>(stages_.size(), 3);
    auto& stage = stages_.emplace_back();
    for (const size_t index : indices)
      stage.push_back(Convolution(weights / index, {width, std::exchange(channels, width), 3, 3}));
  }
}

StateDict Vgg::tensors_of(StateDict file) {
  for (const std::string layer : {"45", "48", "51"}) {
    file.erase(layer + ".weight");
    file.erase(layer + ".bias");
  }
  return file;
}

Perception Vgg::operator()(const at::Tensor& images) const {
  std::vector<at::Tensor> content, style;
  auto x = placement_.stored(colours_(channels_last(images).expand({-1, -1, -1, 3})));
  for (size_t stage = 0; stage < stages_.size(); ++stage) {
    if (stage > 0) x = channels_last(at::max_pool2d(channels_first(x), 2, 2, 0, 1, /*ceil_mode=*/true));
    x = reflected(stages_[stage][0], x);
    const auto map = x.to(at::kFloat);
    if (stage >= 3) content.push_back(weighted(map));
    if (stage <= 3) {
      const auto mean = map.mean({1, 2}, true);
      const auto variance = (map - mean).square().sum({1, 2}) / (map.size(1) * map.size(2) - 1);
      style.insert(style.end(), {weighted(mean), weighted((variance + 1e-5).sqrt())});
    }
    for (const auto& convolution : std::span(stages_[stage]).subspan(1)) x = reflected(convolution, x);
  }
  return {at::cat(content, 1), at::cat(style, 1)};
}

}  // namespace ballast
