#include "networks/adm.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/silu.h>

#include <array>
#include <numeric>

#include "networks/ops/attention.h"

namespace ballast {
namespace {

using Head = std::function<Classifier::Output(std::vector<Features>&)>;

Head attention_head(const AdmConfig& config, const Weights& weights, int64_t channels) {
  // Pooling rounds an odd side down, and a convolution of stride two rounds it up.
  const int64_t up = config.resampling == Resampling::kConvolution ? 1 : 0;
  const int64_t side = ((config.image_size - up) >> (config.multipliers.size() - 1)) + up;
  const int64_t heads = channels / config.head_channels;
  const GroupNorm norm(weights / "0", channels);
  const auto positions = weights.take("2.positional_embedding", {channels, side * side + 1});
  const Linear qkv(weights / "2.qkv_proj", {3 * channels, channels, 1});
  const Linear projection(weights / "2.c_proj", {config.outputs, channels, 1});
  return [=](std::vector<Features>& maps) -> Classifier::Output {
    const auto map = norm(maps.back()).to(at::kFloat), pixels = map.flatten(1, 2);
    const auto tokens = at::cat({pixels.mean(1, true), pixels}, 1) + positions.t();
    // Only the mean's token is read out, and one query is too few for a fused kernel to pay.
    return {map, projection(attend(qkv(tokens), heads, QkvOrder::kNew, 1, false).squeeze(1))};
  };
}

Head adaptive_head(const AdmConfig& config, const Weights& weights, int64_t channels) {
  const GroupNorm norm(weights / "0", channels);
  const Linear projection(weights / "3", {config.outputs, channels, 1, 1});
  return [=](std::vector<Features>& maps) -> Classifier::Output {
    const auto map = norm(maps.back()).to(at::kFloat);
    return {map, projection(map.mean({1, 2}))};
  };
}

Head spatial_head(const AdmConfig& config, const Weights& weights, const std::vector<int64_t>& widths) {
  constexpr int64_t kHidden = 2048;
  std::optional<GroupNorm> norm;
  if (config.pool == Pool::kSpatialV2) norm.emplace(weights / "1", kHidden);
  const Linear first(weights / "0", {kHidden, std::reduce(widths.begin(), widths.end())});
  const Linear second(weights / (norm ? "3" : "2"), {config.outputs, kHidden});
  return [=](std::vector<Features>& maps) -> Classifier::Output {
    std::vector<at::Tensor> means;
    means.reserve(maps.size());
    for (const auto& map : maps) means.push_back(map.values.mean({1, 2}, true, at::kFloat));
    Features hidden{first(at::cat(means, 3))};
    return {{}, second(norm ? (*norm)(hidden) : hidden.values.relu()).flatten(1)};
  };
}

}  // namespace

UNet::UNet(const AdmConfig& config, const Weights& weights, const Dropout& dropout)
    : conditioning_(config, weights),
      encoder_({config, conditioning_, dropout}, weights),
      norm_(weights.in_float32() / "out.0", config.channels_at(0)),
      head_(weights.in_float32() / "out.2", {config.outputs, config.channels_at(0), 3, 3}) {
  const LayerFactory factory{config, conditioning_, dropout};
  auto skip = encoder_.widths().rbegin();
  int64_t channels = *skip++;
  for (size_t level = config.multipliers.size(); level-- > 0;) {
    for (int64_t block = 0; block <= config.blocks; ++block) {
      Stage stage;
      const auto next = [&] { return weights / "output_blocks" / decoder_.size() / stage.layers.size(); };
      const int64_t inputs = channels + *skip++;
      channels = config.channels_at(level);
      stage.layers.push_back(factory.residual(next(), inputs, channels));
      if (config.attends_at(level)) {
        stage.layers.push_back(
            factory.attention(next(), channels, config.up_heads > 0 ? config.up_heads : config.heads));
      }
      if (level > 0 && block == config.blocks)
        stage.layers.push_back(factory.resampler(next(), channels, Resample::kDouble));
      decoder_.push_back(std::move(stage));
    }
  }
  conditioning_.freeze();
}

at::Tensor UNet::operator()(const at::Tensor& x, const at::Tensor& timesteps,
                            const at::Tensor& labels) const {
  const auto conditioning = conditioning_(timesteps, labels);
  auto stack = encoder_(x, conditioning);
  const auto pop = [&stack] {
    Features top = std::move(stack.back());
    stack.pop_back();
    return top;
  };
  Features current = pop();
  for (const auto& stage : decoder_) {
    std::array parts{std::move(current), pop()};
    current = stage(parts, conditioning);
  }
  current.values = current.values.to(at::kFloat);
  return channels_first(head_.without_bias(norm_(current)) + head_.bias()).contiguous();
}

Classifier::Classifier(const AdmConfig& config, const Weights& weights, const Dropout& dropout)
    : conditioning_(config, weights), encoder_({config, conditioning_, dropout}, weights) {
  conditioning_.freeze();
  const auto& widths = encoder_.widths();
  head_ = config.pool == Pool::kAttention  ? attention_head(config, weights / "out", widths.back())
          : config.pool == Pool::kAdaptive ? adaptive_head(config, weights / "out", widths.back())
                                           : spatial_head(config, weights / "out", widths);
}

Classifier::Output Classifier::operator()(const at::Tensor& x, const at::Tensor& timesteps) const {
  auto maps = encoder_(x, conditioning_(timesteps, {}));
  return head_(maps);
}

}  // namespace ballast
