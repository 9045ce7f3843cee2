#include "metrics/extractors/dinov2.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/scaled_dot_product_attention.h>
#include <ATen/ops/silu.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/upsample_bicubic2d.h>
#include <nlohmann/json.hpp>

#include <fstream>

#include "formats/error.h"
#include "metrics/extractors/batched.h"
#include "networks/layout.h"
#include "networks/resize.h"

namespace ballast {
namespace {

constexpr int64_t kDinoSide = 224, kDinoCpuBatch = 4, kDinoGpuBatch = 64;

struct Config {
  int64_t width, layers, heads, patch, trained_grid, hidden;
  bool swiglu, qkv_bias;
  double epsilon;
};

/// Keys that are absent have the defaults of the transformers library.
Config read_config(const std::filesystem::path& path) {
  std::ifstream file(path);
  if (!file) throw InputError("{} cannot be read; DINOv2 needs it beside model.safetensors", path.string());
  try {
    const auto json = nlohmann::json::parse(file);
    const auto number = [&](const char* key, double fallback, double most) {
      const double value = json.value(key, fallback);
      if (value < 1 || value > most)
        throw InputError("{}: {} is {}, not 1 to {}", path.string(), key, value, most);
      return value;
    };
    const auto count = [&](const char* key, double fallback, double most) {
      return static_cast<int64_t>(number(key, fallback, most));
    };
    for (const auto& [key, wanted] : {std::pair{"model_type", "dinov2"}, {"hidden_act", "gelu"}}) {
      if (const auto found = json.value(key, wanted); found != wanted) {
        throw InputError("{}: {} is '{}', not '{}'", path.string(), key, found, wanted);
      }
    }
    Config config{.width = count("hidden_size", 768, 65536),
                  .layers = count("num_hidden_layers", 12, 1024),
                  .heads = count("num_attention_heads", 12, 1024),
                  .patch = count("patch_size", 14, kDinoSide),
                  .swiglu = json.value("use_swiglu_ffn", false),
                  .qkv_bias = json.value("qkv_bias", true),
                  .epsilon = json.value("layer_norm_eps", 1e-6)};
    config.trained_grid = count("image_size", 224, 65536) / config.patch;
    config.hidden = static_cast<int64_t>(static_cast<double>(config.width) * number("mlp_ratio", 4, 64));
    if (config.swiglu) config.hidden = (config.hidden * 2 / 3 + 7) / 8 * 8;
    if (config.width % config.heads != 0 || config.trained_grid == 0) {
      throw InputError("{}: the heads must divide hidden_size, and a patch must fit image_size",
                       path.string());
    }
    return config;
  } catch (const nlohmann::json::exception& error) {
    throw InputError("{} is not a model's configuration: {}", path.string(), error.what());
  }
}

std::string layer_prefix(int64_t layer) { return fmt::format("encoder.layer.{}.", layer); }

Layout layout_of(const Config& config) {
  const int64_t width = config.width;
  Layout layout{
      {"embeddings.cls_token", {1, 1, width}},
      {"embeddings.position_embeddings", {1, 1 + config.trained_grid * config.trained_grid, width}}};
  const auto add = [&](const std::string& name, const std::vector<int64_t>& shape, bool bias = true) {
    layout[name + ".weight"] = shape;
    if (bias) layout[name + ".bias"] = {shape.front()};
  };
  add("embeddings.patch_embeddings.projection", {width, 3, config.patch, config.patch});
  add("layernorm", {width});
  for (int64_t layer = 0; layer < config.layers; ++layer) {
    const auto prefix = layer_prefix(layer);
    for (const char* norm : {"norm1", "norm2"}) add(prefix + norm, {width});
    for (const char* scale : {"layer_scale1.lambda1", "layer_scale2.lambda1"})
      layout[prefix + scale] = {width};
    for (const char* part : {"query", "key", "value"}) {
      add(prefix + "attention.attention." + part, {width, width}, config.qkv_bias);
    }
    add(prefix + "attention.output.dense", {width, width});
    add(prefix + (config.swiglu ? "mlp.weights_in" : "mlp.fc1"),
        {config.hidden * (config.swiglu ? 2 : 1), width});
    add(prefix + (config.swiglu ? "mlp.weights_out" : "mlp.fc2"), {width, config.hidden});
  }
  return layout;
}

class Dinov2 final : public BatchedExtractor {
 public:
  Dinov2(const Config& config, StateDict state, at::Device device)
      : BatchedExtractor(device, device.is_cpu() ? kDinoCpuBatch : kDinoGpuBatch),
        config_(config),
        state_(std::move(state)),
        mean_(at::tensor({0.485F, 0.456F, 0.406F}, at::kFloat).view({3, 1, 1}).to(device)),
        deviation_(at::tensor({0.229F, 0.224F, 0.225F}, at::kFloat).view({3, 1, 1}).to(device)) {
    for (auto& [name, tensor] : state_) tensor = tensor.to(device, at::kFloat);
    const auto& positions = state_.at("embeddings.position_embeddings");
    class_token_ = state_.at("embeddings.cls_token") + positions.slice(1, 0, 1);
    const auto trained = positions.slice(1, 1).mT().unflatten(2, {config.trained_grid, config.trained_grid});
    const int64_t grid = kDinoSide / config.patch;
    positions_ = at::upsample_bicubic2d(trained, {grid, grid}, /*align_corners=*/false).flatten(2).mT();
  }

  [[nodiscard]] std::string name() const override {
    const std::map<std::pair<int64_t, int64_t>, const char*> sizes{
        {{384, 12}, "small"}, {{768, 12}, "base"}, {{1024, 24}, "large"}, {{1536, 40}, "giant"}};
    const auto found = sizes.find({config_.width, config_.layers});
    return found != sizes.end() ? fmt::format("dinov2-{}", found->second)
                                : fmt::format("dinov2-{}x{}", config_.width, config_.layers);
  }

 private:
  [[nodiscard]] Activations forward(const at::Tensor& images) const override {
    const auto square = resized(images.to(at::kFloat), kDinoSide, kDinoSide, Kernel::kBicubic);
    auto x = embed((square / 255 - mean_) / deviation_);
    for (int64_t layer = 0; layer < config_.layers; ++layer) {
      const auto prefix = layer_prefix(layer);
      x.addcmul_(attend(prefix, norm(prefix + "norm1", x)), state_.at(prefix + "layer_scale1.lambda1"));
      if (layer + 1 == config_.layers) x = x.slice(1, 0, 1);  // Only the class token is read from here on.
      x.addcmul_(feed_forward(prefix, norm(prefix + "norm2", x)), state_.at(prefix + "layer_scale2.lambda1"));
    }
    return {.pool = norm("layernorm", x).squeeze(1)};
  }

  [[nodiscard]] at::Tensor embed(const at::Tensor& pixels) const {
    const int64_t patch = config_.patch;
    const auto patches = pixels.unfold(2, patch, patch).unfold(3, patch, patch).permute({0, 2, 3, 1, 4, 5});
    const auto tokens = linear("embeddings.patch_embeddings.projection", patches.flatten(3).flatten(1, 2));
    return at::cat({class_token_.expand({pixels.size(0), -1, -1}), tokens + positions_}, 1);
  }

  [[nodiscard]] at::Tensor attend(const std::string& prefix, const at::Tensor& x) const {
    const auto heads = [&](const char* part) {
      return linear(prefix + "attention.attention." + part, x)
          .unflatten(2, {config_.heads, -1})
          .transpose(1, 2);
    };
    const auto mixed = at::scaled_dot_product_attention(heads("query"), heads("key"), heads("value"));
    return linear(prefix + "attention.output.dense", mixed.transpose(1, 2).flatten(2));
  }

  [[nodiscard]] at::Tensor feed_forward(const std::string& prefix, const at::Tensor& x) const {
    if (!config_.swiglu) return linear(prefix + "mlp.fc2", at::gelu(linear(prefix + "mlp.fc1", x)));
    const auto halves = linear(prefix + "mlp.weights_in", x).chunk(2, -1);
    return linear(prefix + "mlp.weights_out", at::silu(halves[0]) * halves[1]);
  }

  [[nodiscard]] at::Tensor linear(const std::string& name, const at::Tensor& x) const {
    const auto bias = state_.find(name + ".bias");
    return at::linear(x, state_.at(name + ".weight").flatten(1),
                      bias == state_.end() ? at::Tensor() : bias->second);
  }

  [[nodiscard]] at::Tensor norm(const std::string& name, const at::Tensor& x) const {
    return at::layer_norm(x, {config_.width}, state_.at(name + ".weight"), state_.at(name + ".bias"),
                          config_.epsilon);
  }

  Config config_;
  StateDict state_;
  at::Tensor mean_, deviation_, class_token_, positions_;
};

}  // namespace

std::unique_ptr<Extractor> load_dinov2(const std::filesystem::path& weights, at::Device device) {
  const auto file = std::filesystem::is_directory(weights) ? weights / "model.safetensors" : weights;
  const auto config = read_config(file.parent_path() / "config.json");
  auto state = read_checkpoint(file);
  state.erase("embeddings.mask_token");  // Only training uses it.
  if (const auto misfit = describe_misfit(state, layout_of(config)); !misfit.empty()) {
    throw InputError("{} does not hold the DINOv2 that its config.json describes:{}", file.string(), misfit);
  }
  return std::make_unique<Dinov2>(config, std::move(state), device);
}

}  // namespace ballast
