#include "networks/adm_blocks.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/silu.h>

#include "networks/ops/attention.h"
#include "networks/ops/group_norm.h"

namespace ballast {

Conditioning::Conditioning(const AdmConfig& config, const Weights& weights)
    : first_(weights / "time_embed.0", {4 * config.width, config.width}),
      second_(weights / "time_embed.2", {4 * config.width, 4 * config.width}),
      waves_(config.width, weights.placement().device),
      frozen_(weights.placement().frozen) {
  if (config.labels > 0) labels_ = weights.take("label_emb.weight", {config.labels, 4 * config.width});
}

int64_t Conditioning::add_projection(const Weights& weights, int64_t columns) {
  weights_.push_back(weights.take("weight", {columns, second_.outputs()}));
  biases_.push_back(weights.take("bias", columns));
  return std::exchange(columns_, columns_ + columns);
}

void Conditioning::freeze() {
  if (!frozen_) return;
  weights_ = {at::cat(weights_)};
  biases_ = {at::cat(biases_)};
}

at::Tensor Conditioning::operator()(const at::Tensor& timesteps, const at::Tensor& labels) const {
  auto embedding = second_(at::silu(first_(waves_(timesteps))));
  if (labels_.defined()) embedding = embedding + labels_.index_select(0, labels);
  const auto whole = [](const std::vector<at::Tensor>& parts) {
    return parts.size() == 1 ? parts[0] : at::cat(parts);
  };
  return at::linear(at::silu(embedding), whole(weights_), whole(biases_));
}

Features Stage::operator()(std::span<Features> parts, const at::Tensor& conditioning) const {
  Features x = layers.front()(parts, conditioning);
  for (const auto& layer : std::span(layers).subspan(1)) x = layer({&x, 1}, conditioning);
  return x;
}

Layer LayerFactory::residual(const Weights& weights, int64_t inputs, int64_t outputs, Resample how) const {
  // Pooling is cheapest inside the norm, and enlargement inside the convolution.
  const Resample pooling = how == Resample::kHalve ? how : Resample::kNone;
  const GroupNorm outer(weights / "in_layers.0", inputs), inner(weights / "out_layers.0", outputs);
  const Convolution first(weights / "in_layers.2", {outputs, inputs, 3, 3},
                          how == Resample::kDouble ? how : Resample::kNone);
  Convolution second(weights / "out_layers.3", {outputs, outputs, 3, 3});
  if (inputs != outputs) second.project_shortcut(weights / "skip_connection", inputs);
  const bool scale_shift = config.scale_shift;
  const int64_t columns = scale_shift ? 2 * outputs : outputs;
  const int64_t column = conditioning.add_projection(weights / "emb_layers.1", columns);

  return [=, drop = dropout](std::span<Features> parts, const at::Tensor& projections) {
    const auto own = projections.narrow(1, column, columns);
    Features middle{first.without_bias(outer(parts, {.resample = pooling}))};
    const auto activated =
        inner(middle, scale_shift ? NormOptions{first.bias(), own} : NormOptions{first.bias() + own});
    return second(drop ? drop(activated) : activated, {parts, how});
  };
}

Layer LayerFactory::attention(const Weights& weights, int64_t channels, int64_t heads) const {
  if (config.head_channels > 0) heads = channels / config.head_channels;
  const GroupNorm norm(weights / "norm", channels);
  const Linear qkv(weights / "qkv", {3 * channels, channels, 1}, weights.placement().precision);
  const Convolution projection(weights / "proj_out", {channels, channels, 1});

  return [=, order = config.qkv_order, placement = weights.placement()](std::span<Features> parts,
                                                                        const at::Tensor&) {
    const auto x = norm(parts, {.silu = false});
    const auto tokens = qkv(x.flatten(1, 2));
    const auto attended = attend(tokens, heads, order, tokens.size(1), placement.fused());
    return projection(placement.stored(attended).reshape_as(x), {parts});
  };
}

Layer LayerFactory::resampler(const Weights& weights, int64_t channels, Resample how) const {
  if (config.resampling == Resampling::kBlocks) return residual(weights, channels, channels, how);
  if (config.resampling == Resampling::kPlain) {
    return [how](std::span<Features> parts, const at::Tensor&) {
      return Features{resample(parts[0].values, how)};
    };
  }
  const Convolution convolution(weights / (how == Resample::kHalve ? "op" : "conv"),
                                {channels, channels, 3, 3}, how);
  return [convolution](std::span<Features> parts, const at::Tensor&) { return convolution(parts[0].values); };
}

Encoder::Encoder(const LayerFactory& factory, const Weights& weights)
    : stem_(weights.in_float32() / "input_blocks.0.0",
            {factory.config.channels_at(0), factory.config.channels, 3, 3}),
      widths_{factory.config.channels_at(0)},
      placement_(weights.placement()) {
  const AdmConfig& config = factory.config;
  const auto next = [&] { return weights / "input_blocks" / widths_.size(); };
  const auto append = [&](Stage stage, int64_t channels) {
    stages_.push_back(std::move(stage));
    widths_.push_back(channels);
  };
  for (size_t level = 0; level < config.multipliers.size(); ++level) {
    const int64_t channels = config.channels_at(level);
    for (int64_t block = 0; block < config.blocks; ++block) {
      Stage stage{{factory.residual(next() / "0", widths_.back(), channels)}};
      if (config.attends_at(level))
        stage.layers.push_back(factory.attention(next() / "1", channels, config.heads));
      append(std::move(stage), channels);
    }
    if (level + 1 < config.multipliers.size()) {
      append({{factory.resampler(next() / "0", channels, Resample::kHalve)}}, channels);
    }
  }
  const int64_t channels = widths_.back();
  append({{factory.residual(weights / "middle_block.0", channels, channels),
           factory.attention(weights / "middle_block.1", channels, config.heads),
           factory.residual(weights / "middle_block.2", channels, channels)}},
         channels);
}

std::vector<Features> Encoder::operator()(const at::Tensor& x, const at::Tensor& conditioning) const {
  const auto [values, sums] = stem_(channels_last(x));
  std::vector<Features> maps{{placement_.stored(values), sums}};
  for (const auto& stage : stages_) maps.push_back(stage({&maps.back(), 1}, conditioning));
  return maps;
}

}  // namespace ballast
