#include "harness/experiment/network_settings.h"

#include "formats/error.h"
#include "formats/input_file.h"
#include "harness/experiment/names.h"
#include "networks/adm.h"

namespace ballast {
namespace {

using Role = NetworkSettings::Role;

const Names<QkvOrder> kOrders{{"legacy", QkvOrder::kLegacy}, {"new", QkvOrder::kNew}};
const Names<Resampling> kResamplings{{"blocks", Resampling::kBlocks},
                                     {"convolution", Resampling::kConvolution},
                                     {"plain", Resampling::kPlain}};
const Names<Pool> kPools{{"attention", Pool::kAttention},
                         {"adaptive", Pool::kAdaptive},
                         {"spatial", Pool::kSpatial},
                         {"spatial_v2", Pool::kSpatialV2}};

const std::map<std::string, AdmConfig>& presets_for(Role role) {
  return role == Role::kDenoiser ? denoiser_presets() : classifier_presets();
}

Layout layout_for(Role role, const AdmConfig& config) {
  return role == Role::kDenoiser ? layout_of<UNet>(config) : layout_of<Classifier>(config);
}

void read_architecture(Settings& settings, const std::string& at, Role role, AdmConfig& config) {
  bool learned_variance = true;
  settings.read(at + "image_size", config.image_size, 1, 4096);
  settings.read(at + "channels", config.channels, 1, 3);
  settings.read(at + "width", config.width, 2, 2048);
  settings.read(at + "multipliers", config.multipliers, 0.01, 64);
  settings.read(at + "blocks", config.blocks, 1, 64);
  settings.read(at + "attention", config.attention, 1, 4096);
  if (settings.has(at + "heads")) config.head_channels = 0;
  settings.read(at + "heads", config.heads, 1, 2048);
  settings.read(at + "head_channels", config.head_channels, 1, 2048);
  settings.choose(at + "qkv_order", config.qkv_order, kOrders);
  settings.read(at + "scale_shift", config.scale_shift);
  settings.choose(at + "resampling", config.resampling, kResamplings);
  if (role == Role::kGuide) {
    settings.read(at + "classes", config.outputs, 2, 1'000'000);
    settings.choose(at + "pool", config.pool, kPools);
    return;
  }
  settings.read(at + "up_heads", config.up_heads, 1, 2048);
  settings.read(at + "labels", config.labels, 0, 1'000'000);
  settings.read(at + "learned_variance", learned_variance);
  config.outputs = (learned_variance ? 2 : 1) * config.channels;
}

}  // namespace

NetworkSettings read_network(Settings& settings, Role role, bool noised) {
  NetworkSettings network{role};
  const std::string at = network.section() + ".";
  Names<std::string> presets;
  for (const auto& [name, config] : presets_for(role)) presets.emplace_back(name, name);
  settings.choose(at + "preset", network.preset, presets);
  if (!network.preset.empty()) network.config = presets_for(role).at(network.preset);
  read_architecture(settings, at, role, network.config);

  const std::string bundled = role == Role::kDenoiser ? "fashion_denoiser"
                              : noised                ? "fashion_classifier_noised"
                                                      : "fashion_classifier_clean";
  const auto own = settings.path(at + "weights");
  network.weights =
      own ? InputFile{*own}
          : find_in_catalog(network.preset == "fashion" ? bundled : network.preset).value_or(InputFile{});
  network.weights.origin = settings.origin({at + "weights", at + "preset"});
  settings.read(at + "key", network.part.key);
  settings.read(at + "prefix", network.part.prefix);
  return network;
}

void check_network(const NetworkSettings& network, const Settings& settings) {
  const AdmConfig& config = network.config;
  naming(settings.origin({network.section()}) + ": " + network.section(), [&] {
    for (const auto& [key, given] : {std::pair{"weights", !network.weights.path.empty()},
                                     {"image_size", config.image_size > 0},
                                     {"width", config.width > 0},
                                     {"multipliers", !config.multipliers.empty()},
                                     {"classes", config.outputs > 0}}) {
      if (!given) throw InputError("'{}' is missing; give it, or a preset", key);
    }
    if (config.channels == 2) throw InputError("channels is 2; images have 1 or 3");
    (network.role == Role::kDenoiser ? check_denoiser : check_classifier)(config);
  });
}

Json describe(const NetworkSettings& network) {
  const AdmConfig& config = network.config;
  Json json{{"image_size", config.image_size},   {"channels", config.channels},
            {"outputs", config.outputs},         {"width", config.width},
            {"multipliers", config.multipliers}, {"blocks", config.blocks},
            {"attention", config.attention},     {"qkv_order", name_of(config.qkv_order, kOrders)},
            {"scale_shift", config.scale_shift}, {"resampling", name_of(config.resampling, kResamplings)}};
  json[config.head_channels > 0 ? "head_channels" : "heads"] =
      config.head_channels > 0 ? config.head_channels : config.heads;
  if (config.head_channels == 0 && config.up_heads > 0) json["up_heads"] = config.up_heads;
  if (network.role == Role::kDenoiser) json["labels"] = config.labels;
  if (network.role == Role::kGuide) json["pool"] = name_of(config.pool, kPools);
  if (!network.part.key.empty()) json["key"] = network.part.key;
  if (!network.part.prefix.empty()) json["prefix"] = network.part.prefix;
  return json;
}

StateDict read_fitting_checkpoint(const NetworkSettings& network) {
  StateDict state = read_checkpoint(network.weights.path, network.part);
  const Layout layout = layout_for(network.role, network.config);
  const std::string misfit = describe_misfit(state, layout);
  if (misfit.empty()) return state;

  std::string hint;
  for (const Role role : {Role::kDenoiser, Role::kGuide}) {
    for (const auto& [name, config] : presets_for(role)) {
      if (!describe_misfit(state, layout_for(role, config)).empty()) continue;
      hint = fmt::format("\nIt fits the {} preset '{}'.", NetworkSettings{role}.section(), name);
    }
  }
  const std::string& probe = layout.begin()->first;
  for (const auto& [name, tensor] : state) {
    if (name == probe || !name.ends_with(probe)) continue;
    hint = fmt::format("\nTry {}.prefix={}", network.section(),
                       printable(network.part.prefix + name.substr(0, name.size() - probe.size())));
  }
  throw InputError("{}: {} does not fit the {}:{}{}", network.weights.origin, network.weights.path.string(),
                   network.section(), misfit, hint);
}

}  // namespace ballast
