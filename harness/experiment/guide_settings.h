#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "harness/experiment/network_settings.h"

namespace ballast {

/// One term of a row's log P.
struct GuideSettings {
  enum class Kind { kClassifier, kObjective, kStyle, kInpainting, kSuperResolution };

  std::string section;
  Kind kind = Kind::kClassifier;
  double weight = 1;
  std::optional<NetworkSettings> network;
  InputFile images;  ///< The contents to stylise, or the originals to restore.
  InputFile styles, mask;
  double content_weight = 9000, style_weight = 18000;
  bool diagonal = false;  ///< Take the pairs in an order in which the first few span both sets.
  double hole = 0.5;      ///< The side of a centred square, as a part of the image's, where there is no mask.
  int64_t factor = 4;

  /// Whether it has images of its own, and so metrics of its own.
  [[nodiscard]] bool has_images() const { return kind != Kind::kClassifier && kind != Kind::kObjective; }
  /// Those files, each with its key.
  [[nodiscard]] std::vector<std::pair<std::string, InputFile>> image_files() const;
};

/// `guide`, then each of `guides`. Images to restore are `reference` unless the guide names its own.
std::vector<GuideSettings> read_guides(Settings& settings, bool noised);

/// Refuses a guide that is not fully described, or cannot take images of this {C, H, W}.
void check_guide(const GuideSettings& guide, const Settings& settings, const std::vector<int64_t>& shape);

/// All that shapes its gradient, but for its files.
Json describe(const GuideSettings& guide);

}  // namespace ballast
