#include "networks/vae.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>

#include "formats/error.h"
#include "networks/ops/attention.h"
#include "networks/ops/jobs.h"

namespace ballast {
namespace {

using Layer = std::function<Features(Features&)>;

constexpr float kEpsilon = 1e-6F;

Layer residual(const Weights& weights, int64_t inputs, int64_t outputs) {
  const GroupNorm outer(weights / "norm1", inputs, kEpsilon), inner(weights / "norm2", outputs, kEpsilon);
  const Convolution first(weights / "conv1", {outputs, inputs, 3, 3});
  Convolution second(weights / "conv2", {outputs, outputs, 3, 3});
  if (inputs != outputs) second.project_shortcut(weights / "conv_shortcut", inputs);
  return [=](Features& x) {
    Features middle{first.without_bias(outer(x))};
    return second(inner(middle, {first.bias()}), {{&x, 1}});
  };
}

Layer attention(const Weights& weights, int64_t channels) {
  const GroupNorm norm(weights / "group_norm", channels, kEpsilon);
  const auto linear = [&](const char* name) {
    return Linear(weights / name, {channels, channels}, weights.placement().precision);
  };
  return [norm, q = linear("to_q"), k = linear("to_k"), v = linear("to_v"), out = linear("to_out.0"),
          fused = weights.placement().fused()](Features& x) {
    const auto tokens = norm(x, {.silu = false}).flatten(1, 2);
    const auto qkv = at::cat({q(tokens), k(tokens), v(tokens)}, 2);
    return Features{x.values + out(attend(qkv, 1, QkvOrder::kNew, tokens.size(1), fused)).view_as(x.values)};
  };
}

}  // namespace

void check_vae(const VaeConfig& config) {
  if (config.widths.empty() || config.widths.size() > 8) throw InputError("give 1 to 8 widths");
  for (const int64_t width : config.widths) {
    if (width % kGroups != 0) throw InputError("a width is {}; it must be a multiple of {}", width, kGroups);
  }
}

VaeDecoder::VaeDecoder(const VaeConfig& config, const Weights& weights)
    : mix_(weights / "post_quant_conv", {config.latent_channels, config.latent_channels, 1, 1}),
      stem_(weights / "decoder.conv_in", {config.widths.back(), config.latent_channels, 3, 3}),
      norm_(weights / "decoder.conv_norm_out", config.widths[0], kEpsilon),
      head_(weights / "decoder.conv_out", {config.channels, config.widths[0], 3, 3}),
      placement_(weights.placement()) {
  int64_t channels = config.widths.back();
  const Weights middle = weights / "decoder.mid_block";
  layers_ = {residual(middle / "resnets.0", channels, channels), attention(middle / "attentions.0", channels),
             residual(middle / "resnets.1", channels, channels)};
  for (size_t level = 0; level < config.widths.size(); ++level) {
    const Weights up = weights / "decoder.up_blocks" / level;
    const int64_t width = config.widths[config.widths.size() - 1 - level];
    for (int64_t block = 0; block < config.blocks; ++block)
      layers_.push_back(residual(up / "resnets" / block, std::exchange(channels, width), width));
    if (level + 1 == config.widths.size()) break;
    const Convolution enlarge(up / "upsamplers.0.conv", {width, width, 3, 3}, Resample::kDouble);
    layers_.emplace_back([enlarge](Features& x) { return enlarge(x.values); });
  }
}

StateDict VaeDecoder::tensors_of(const StateDict& file) {
  StateDict state;
  for (const auto& [stored, tensor] : file) {
    if (stored.starts_with("encoder.") || stored.starts_with("quant_conv.")) continue;
    std::string name = stored;
    for (const auto& [before, now] : {std::pair<std::string, std::string>{".query.", ".to_q."},
                                      {".key.", ".to_k."},
                                      {".value.", ".to_v."},
                                      {".proj_attn.", ".to_out.0."}}) {
      if (const size_t at = name.find(before); at != std::string::npos) name.replace(at, before.size(), now);
    }
    state[name] = tensor;
  }
  return state;
}

at::Tensor VaeDecoder::operator()(const at::Tensor& latent) const {
  Features x = stem_(placement_.stored(mix_(channels_last(latent))));
  for (const auto& layer : layers_) x = layer(x);
  return channels_first(head_.without_bias(norm_(x)) + head_.bias()).contiguous();
}

}  // namespace ballast
