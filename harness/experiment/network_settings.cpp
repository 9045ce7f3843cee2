#include "harness/experiment/network_settings.h"

#include "formats/error.h"
#include "formats/input_file.h"
#include "harness/experiment/names.h"
#include "networks/adm.h"
#include "networks/vgg.h"

namespace ballast {
namespace {

using Role = NetworkSettings::Role;
using Family = NetworkSettings::Family;

const Names<QkvOrder> kOrders{{"legacy", QkvOrder::kLegacy}, {"new", QkvOrder::kNew}};
const Names<Resampling> kResamplings{{"blocks", Resampling::kBlocks},
                                     {"convolution", Resampling::kConvolution},
                                     {"plain", Resampling::kPlain}};
const Names<Pool> kPools{{"attention", Pool::kAttention},
                         {"adaptive", Pool::kAdaptive},
                         {"spatial", Pool::kSpatial},
                         {"spatial_v2", Pool::kSpatialV2}};

std::map<std::string, NetworkSettings> presets_for(Role role) {
  std::map<std::string, NetworkSettings> all;
  if (role == Role::kDecoder)
    return {{"sd_vae_ema", {role, Family::kVae}}, {"sd_vae_mse", {role, Family::kVae}}};
  for (const auto& [name, config] : role == Role::kDenoiser ? denoiser_presets() : classifier_presets())
    all[name] = {.role = role, .config = config};
  if (role == Role::kGuide) {
    all["style"] = {.role = role, .family = Family::kVgg, .config = {.width = VggConfig().width}};
    return all;
  }
  for (const auto& [name, dit] : dit_presets()) {
    const AdmConfig sizes{.image_size = dit.image_size,
                          .channels = dit.channels,
                          .outputs = dit.outputs,
                          .width = dit.width,
                          .blocks = dit.blocks,
                          .heads = dit.heads,
                          .labels = dit.labels};
    all[name] = {.role = role, .family = Family::kDit, .config = sizes, .patch = dit.patch};
  }
  return all;
}

/// The tensors of a file that the network uses.
StateDict tensors_for(const NetworkSettings& network, const StateDict& file) {
  if (network.family == Family::kVae) return VaeDecoder::tensors_of(file);
  return network.family == Family::kVgg ? Vgg::tensors_of(file) : file;
}

/// What goes in and comes out, whatever lies between.
void read_interface(Settings& settings, const std::string& at, NetworkSettings& network) {
  AdmConfig& config = network.config;
  if (network.family != Family::kScript || network.role != Role::kGuide) {
    settings.read(at + "image_size", config.image_size, 1, 4096);
    settings.read(at + "channels", config.channels, 1, 64);
  }
  if (network.role == Role::kGuide) settings.read(at + "classes", config.outputs, 2, 1'000'000);
  if (network.role != Role::kDenoiser) return;
  bool learned_variance = network.family != Family::kScript;
  settings.read(at + "labels", config.labels, 0, 1'000'000);
  settings.read(at + "learned_variance", learned_variance);
  config.outputs = (learned_variance ? 2 : 1) * config.channels;
}

void read_adm(Settings& settings, const std::string& at, Role role, AdmConfig& config) {
  settings.read(at + "multipliers", config.multipliers, 0.01, 64);
  settings.read(at + "attention", config.attention, 1, 4096);
  if (settings.has(at + "heads")) config.head_channels = 0;
  settings.read(at + "head_channels", config.head_channels, 1, 2048);
  settings.choose(at + "qkv_order", config.qkv_order, kOrders);
  settings.read(at + "scale_shift", config.scale_shift);
  settings.choose(at + "resampling", config.resampling, kResamplings);
  if (role == Role::kGuide) settings.choose(at + "pool", config.pool, kPools);
  if (role == Role::kDenoiser) settings.read(at + "up_heads", config.up_heads, 1, 2048);
}

void read_architecture(Settings& settings, const std::string& at, NetworkSettings& network) {
  AdmConfig& config = network.config;
  if (network.family == Family::kVae) {
    settings.read(at + "widths", network.vae.widths, 1, 2048);
    settings.read(at + "blocks", network.vae.blocks, 1, 64);
    return;
  }
  settings.read(at + "width", config.width, 2, 2048);
  if (network.family == Family::kVgg) return;
  read_interface(settings, at, network);
  settings.read(at + "blocks", config.blocks, 1, 64);
  settings.read(at + "heads", config.heads, 1, 2048);
  if (network.family == Family::kDit) settings.read(at + "patch", network.patch, 1, 64);
  if (network.family == Family::kAdm) read_adm(settings, at, network.role, config);
}

std::string usual_weights(const NetworkSettings& network, bool noised) {
  if (network.family == Family::kVgg) return "vgg19";
  if (network.preset != "fashion") return network.preset;
  if (network.role == Role::kDenoiser) return "fashion_denoiser";
  return noised ? "fashion_classifier_noised" : "fashion_classifier_clean";
}

Json describe_adm(const NetworkSettings& network) {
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
  return json;
}

Json describe_family(const NetworkSettings& network) {
  const AdmConfig& config = network.config;
  if (network.family == Family::kAdm) return describe_adm(network);
  if (network.family == Family::kVgg) return {{"family", "vgg19"}, {"width", config.width}};
  if (network.family == Family::kVae)
    return {{"family", "vae"}, {"widths", network.vae.widths}, {"blocks", network.vae.blocks}};
  Json json{{"family", network.family == Family::kDit ? "dit" : "script"},
            {"image_size", config.image_size},
            {"channels", config.channels},
            {"outputs", config.outputs},
            {"labels", config.labels}};
  if (network.family == Family::kDit)
    json.update({{"patch", network.patch},
                 {"width", config.width},
                 {"blocks", config.blocks},
                 {"heads", config.heads}});
  if (network.role == Role::kGuide) json.update(describe(network.input));
  return json;
}

}  // namespace

std::string NetworkSettings::section() const {
  if (!name.empty()) return name;
  return role == Role::kDenoiser ? "denoiser" : role == Role::kGuide ? "guide" : "decoder";
}

NetworkSettings read_network(Settings& settings, Role role, bool noised, const std::string& name,
                             const std::string& preset) {
  NetworkSettings network{.role = role, .name = name, .preset = preset};
  const std::string section = network.section(), at = section + ".";
  if (const auto script = settings.path(at + "script")) {
    if (settings.has(at + "preset")) settings.refuse(at + "preset", "give a preset or a script, not both");
    network = {.role = role,
               .family = Family::kScript,
               .name = name,
               .weights = {*script, settings.origin({at + "script"})}};
    read_interface(settings, at, network);
    if (role == Role::kGuide) network.input = read_script_input(settings, section);
    return network;
  }

  const auto presets = presets_for(role);
  Names<std::string> names;
  for (const auto& [known, sizes] : presets) names.emplace_back(known, known);
  settings.choose(at + "preset", network.preset, names);
  if (!network.preset.empty()) {
    const NetworkSettings& sizes = presets.at(network.preset);
    std::tie(network.family, network.config, network.patch) =
        std::tie(sizes.family, sizes.config, sizes.patch);
  }
  if (role == Role::kDecoder) network.family = Family::kVae;
  read_architecture(settings, at, network);

  const auto own = settings.path(at + "weights");
  network.weights =
      own ? InputFile{*own} : find_in_catalog(usual_weights(network, noised)).value_or(InputFile{});
  network.weights.origin = settings.origin({at + "weights", at + "preset", "denoiser"});
  settings.read(at + "key", network.part.key);
  settings.read(at + "prefix", network.part.prefix);
  return network;
}

ScriptInput read_script_input(Settings& settings, const std::string& section) {
  ScriptInput input;
  settings.read(section + ".input_size", input.size, 1, 4096);
  for (const auto& [key, values, least] :
       {std::tuple{section + ".mean", &input.mean, -1e6}, {section + ".std", &input.deviation, 1e-6}}) {
    settings.read(key, *values, least, 1e6);
    if (values->size() != 1 && values->size() != 3)
      settings.refuse(key, "give one value, or one for each of R, G and B");
  }
  return input;
}

Json describe(const ScriptInput& input) {
  return {{"input_size", input.size}, {"mean", input.mean}, {"std", input.deviation}};
}

void check_network(const NetworkSettings& network, const Settings& settings) {
  const AdmConfig& config = network.config;
  const bool adm = network.family == Family::kAdm, script = network.family == Family::kScript;
  naming(settings.origin({network.section(), "denoiser"}) + ": " + network.section(), [&] {
    for (const auto& [key, missing] :
         {std::pair{"weights", network.weights.path.empty()},
          {"image_size", config.image_size == 0 && (adm || (script && network.role != Role::kGuide))},
          {"width", adm && config.width == 0},
          {"multipliers", adm && config.multipliers.empty()},
          {"classes", adm && config.outputs == 0}}) {
      if (missing) throw InputError("'{}' is missing; give it{}", key, script ? "" : ", or a preset");
    }
    if (adm) (network.role == Role::kDenoiser ? check_denoiser : check_classifier)(config);
    if (network.family == Family::kDit) check_dit(network.dit());
    if (network.family == Family::kVae) check_vae(network.vae);
  });
}

Json describe(const NetworkSettings& network) {
  Json json = describe_family(network);
  if (!network.part.key.empty()) json["key"] = network.part.key;
  if (!network.part.prefix.empty()) json["prefix"] = network.part.prefix;
  return json;
}

Layout layout_for(const NetworkSettings& network) {
  if (network.family == Family::kDit) return layout_of<Dit>(network.dit());
  if (network.family == Family::kVae) return layout_of<VaeDecoder>(network.vae);
  if (network.family == Family::kVgg) return layout_of<Vgg>(VggConfig{network.config.width});
  return network.role == Role::kDenoiser ? layout_of<UNet>(network.config)
                                         : layout_of<Classifier>(network.config);
}

StateDict read_fitting_checkpoint(const NetworkSettings& network) {
  const StateDict file = read_checkpoint(network.weights.path, network.part);
  StateDict state = tensors_for(network, file);
  const Layout layout = layout_for(network);
  const std::string misfit = describe_misfit(state, layout);
  if (misfit.empty()) return state;

  std::string hint;
  for (const Role role : {Role::kDenoiser, Role::kGuide, Role::kDecoder}) {
    for (const auto& [name, preset] : presets_for(role)) {
      if (!describe_misfit(tensors_for(preset, file), layout_for(preset)).empty()) continue;
      hint = fmt::format("\nIt fits the {} preset '{}'.", preset.section(), name);
      break;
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
