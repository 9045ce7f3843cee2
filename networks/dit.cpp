#include "networks/dit.h"

#include <ATen/ops/addcmul.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/pixel_unshuffle.h>
#include <ATen/ops/silu.h>

#include "formats/error.h"
#include "networks/ops/attention.h"
#include "networks/ops/features.h"

namespace ballast {
namespace {

constexpr int64_t kWaves = 256;

at::Tensor modulated(const at::Tensor& tokens, const at::Tensor& shift, const at::Tensor& scale) {
  return at::addcmul(shift, at::layer_norm(tokens, tokens.size(2), {}, {}, 1e-6), 1 + scale);
}

}  // namespace

void check_dit(const DitConfig& config) {
  if (config.image_size % config.patch != 0)
    throw InputError("image_size {} does not divide into patches of {}", config.image_size, config.patch);
  if (config.width % config.heads != 0)
    throw InputError("width {} does not divide by {} heads", config.width, config.heads);
  if (config.labels == 0) throw InputError("labels is 0, but a DiT has a label table");
}

const std::map<std::string, DitConfig>& dit_presets() {
  static const auto presets = [] {
    std::map<std::string, DitConfig> all;
    for (const auto& [size, width, blocks, heads] :
         {std::tuple{"s", 384, 12, 6}, {"b", 768, 12, 12}, {"l", 1024, 24, 16}, {"xl", 1152, 28, 16}}) {
      for (const int patch : {2, 4, 8})
        all[fmt::format("dit_{}_{}", size, patch)] = {
            .patch = patch, .width = width, .blocks = blocks, .heads = heads};
    }
    all["dit256"] = all["dit512"] = all["dit_xl_2"];
    all["dit512"].image_size = 64;
    return all;
  }();
  return presets;
}

Dit::Dit(const DitConfig& config, const Weights& weights)
    : config_(config),
      placement_(weights.placement()),
      patches_(weights / "x_embedder.proj", {config.width, config.channels, config.patch, config.patch}),
      time_first_(weights / "t_embedder.mlp.0", {config.width, kWaves}),
      time_second_(weights / "t_embedder.mlp.2", {config.width, config.width}),
      final_modulation_(weights / "final_layer.adaLN_modulation.1", {2 * config.width, config.width}),
      head_(weights / "final_layer.linear", {config.patch * config.patch * config.outputs, config.width}),
      waves_(kWaves, placement_.device),
      labels_(weights.take("y_embedder.embedding_table.weight", {config.labels, config.width})) {
  const int64_t side = config.image_size / config.patch, width = config.width;
  positions_ = weights.take("pos_embed", {1, side * side, width});
  for (int64_t block = 0; block < config.blocks; ++block) {
    const auto linear = [&](const char* name, int64_t outputs, int64_t inputs) {
      return Linear(weights / "blocks" / block / name, {outputs, inputs}, placement_.precision);
    };
    blocks_.push_back({linear("adaLN_modulation.1", 6 * width, width), linear("attn.qkv", 3 * width, width),
                       linear("attn.proj", width, width), linear("mlp.fc1", 4 * width, width),
                       linear("mlp.fc2", width, 4 * width)});
  }
}

at::Tensor Dit::operator()(const at::Tensor& x, const at::Tensor& timesteps, const at::Tensor& labels) const {
  const int64_t patch = config_.patch, side = config_.image_size / patch;
  const auto condition =
      at::silu(time_second_(at::silu(time_first_(waves_(timesteps)))) + labels_.index_select(0, labels))
          .unsqueeze(1);
  const auto lowered = placement_.stored(condition);

  auto tokens =
      placement_.stored(patches_(channels_last(at::pixel_unshuffle(x, patch)).flatten(1, 2)) + positions_);
  for (const Block& block : blocks_) {
    // Shift, scale and gate for the attention, then the same for the MLP.
    const auto m = block.modulation(lowered).chunk(6, 2);
    const auto attended = attend(block.qkv(modulated(tokens, m[0], m[1])), config_.heads, QkvOrder::kNew,
                                 tokens.size(1), placement_.fused());
    tokens = placement_.stored(at::addcmul(tokens, m[2], block.projection(attended)));
    const auto hidden = at::gelu(block.widen(modulated(tokens, m[3], m[4])), "tanh");
    tokens = placement_.stored(at::addcmul(tokens, m[5], block.narrow(hidden)));
  }

  const auto m = final_modulation_(condition).chunk(2, 2);
  return head_(modulated(tokens.to(at::kFloat), m[0], m[1]))
      .view({-1, side, side, patch, patch, config_.outputs})
      .permute({0, 5, 1, 3, 2, 4})
      .reshape({-1, config_.outputs, config_.image_size, config_.image_size})
      .contiguous();
}

}  // namespace ballast
