#include "networks/adm_config.h"

#include <algorithm>

#include "formats/error.h"
#include "networks/ops/jobs.h"

namespace ballast {
namespace {

void check_trunk(const AdmConfig& config) {
  constexpr int64_t kMostChannels = 2048;
  if (config.multipliers.empty()) throw InputError("multipliers is empty; give one for each level");
  if (config.width % 2 != 0) throw InputError("width is {}; it must be even", config.width);
  if ((config.image_size >> std::min<size_t>(config.multipliers.size() - 1, 32)) == 0) {
    throw InputError("image_size {} is too small for {} levels", config.image_size,
                     config.multipliers.size());
  }
  for (size_t level = 0; level < config.multipliers.size(); ++level) {
    const int64_t channels = config.channels_at(level);
    if (channels <= 0 || channels % kGroups != 0 || channels > kMostChannels) {
      throw InputError("width times multiplier {} is {}; it must be a multiple of {}, at most {}",
                       config.multipliers[level], channels, kGroups, kMostChannels);
    }
    if (!config.attends_at(level) && level + 1 < config.multipliers.size()) continue;
    for (const int64_t divisor : config.head_channels > 0 ? std::vector{config.head_channels}
                                                          : std::vector{config.heads, config.up_heads}) {
      if (divisor > 0 && channels % divisor != 0) {
        throw InputError("{} channels do not divide by {} for attention; check heads and head_channels",
                         channels, divisor);
      }
    }
  }
}

AdmConfig imagenet(int64_t size, int64_t width, int64_t blocks) {
  const std::map<int64_t, std::vector<double>> multipliers{
      {64, {1, 2, 3, 4}}, {128, {1, 1, 2, 3, 4}}, {256, {1, 1, 2, 2, 4, 4}}, {512, {0.5, 1, 1, 2, 2, 4, 4}}};
  return {.image_size = size,
          .outputs = 1000,
          .width = width,
          .multipliers = multipliers.at(size),
          .blocks = blocks,
          .attention = {32, 16, 8},
          .head_channels = 64};
}

AdmConfig fashion(std::vector<double> multipliers, Pool pool = Pool::kAttention) {
  return {.image_size = 28,
          .channels = 1,
          .outputs = 10,
          .width = 32,
          .multipliers = std::move(multipliers),
          .blocks = 1,
          .attention = {7},
          .head_channels = 32,
          .pool = pool};
}

AdmConfig as_denoiser(AdmConfig config, int64_t labels) {
  config.outputs = 2 * config.channels;
  config.labels = labels;
  return config;
}

}  // namespace

int64_t AdmConfig::channels_at(size_t level) const {
  return static_cast<int64_t>(multipliers[level] * static_cast<double>(width));
}

bool AdmConfig::attends_at(size_t level) const {
  return std::ranges::any_of(attention,
                             [&](int64_t size) { return image_size / size == int64_t{1} << level; });
}

void check_denoiser(const AdmConfig& config) {
  check_trunk(config);
  if (config.image_size % (int64_t{1} << (config.multipliers.size() - 1)) != 0) {
    throw InputError("image_size {} cannot be halved evenly for {} levels", config.image_size,
                     config.multipliers.size());
  }
}

void check_classifier(const AdmConfig& config) {
  check_trunk(config);
  if (config.pool == Pool::kAttention && config.head_channels == 0) {
    throw InputError("an attention pool needs head_channels");
  }
}

const std::map<std::string, AdmConfig>& denoiser_presets() {
  static const auto presets = [] {
    std::map<std::string, AdmConfig> all{{"adm64", as_denoiser(imagenet(64, 192, 3), 1000)},
                                         {"adm128", as_denoiser(imagenet(128, 256, 2), 1000)},
                                         {"adm256", as_denoiser(imagenet(256, 256, 2), 1000)},
                                         {"adm256_uncond", as_denoiser(imagenet(256, 256, 2), 0)},
                                         {"adm512", as_denoiser(imagenet(512, 256, 2), 1000)},
                                         {"fashion", as_denoiser(fashion({1, 2, 2}), 11)}};
    all["adm64"].qkv_order = QkvOrder::kNew;
    all["adm128"].head_channels = 0;
    all["adm128"].heads = 4;
    return all;
  }();
  return presets;
}

const std::map<std::string, AdmConfig>& classifier_presets() {
  static const std::map<std::string, AdmConfig> presets{
      {"classifier64", imagenet(64, 128, 4)},   {"classifier128", imagenet(128, 128, 2)},
      {"classifier256", imagenet(256, 128, 2)}, {"classifier512", imagenet(512, 128, 2)},
      {"fashion", fashion({1, 1, 2})},          {"fashion_judge", fashion({1, 2, 4}, Pool::kAdaptive)}};
  return presets;
}

}  // namespace ballast
