#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "formats/file_classes.h"
#include "harness/common/json.h"
#include "harness/experiment/network_settings.h"
#include "networks/layout.h"

namespace ballast {

enum class Decay { kNone, kLinear, kCosine };

/// AdamW, its schedule and the moving average of the weights.
struct OptimizerSettings {
  int64_t steps = 0;
  double learning_rate = 1e-4;
  int64_t warmup = 0;
  Decay decay = Decay::kNone;
  double weight_decay = 0;
  double clip = 0;  ///< The gradient's largest norm. 0: any.
  double ema = 0;   ///< 0: no average is kept.

  /// `step` counts from 0.
  [[nodiscard]] double rate_at(int64_t step) const;
};

/// What `ballast train` is to do, checked and with every default filled in. docs/training.md lists the keys.
struct Recipe {
  std::string name;
  NetworkSettings network;
  bool starts_from_weights = false;  ///< Those of `network`; otherwise from ADM's initialisation.
  Json architecture;                 ///< The network's keys as they were typed, for an experiment file.

  std::optional<std::filesystem::path> data, validation;
  ClassRule class_rule = ClassRule::kAuto;
  bool random_crop = false, mirror = false;

  bool noised = true;  ///< False for a clean classifier alone.
  bool cosine_schedule = false;
  int timesteps = 1000;
  double dropout = 0, label_dropout = 0;

  OptimizerSettings optimizer;
  uint64_t seed = 0;
  int64_t batch = 0;                                     ///< Over all ranks.
  int64_t microbatch = 0;                                ///< 0: chosen from the device.
  at::ScalarType precision = at::ScalarType::Undefined;  ///< Undefined: chosen from the device.
  bool deterministic = false;

  [[nodiscard]] bool is_denoiser() const { return network.role == NetworkSettings::Role::kDenoiser; }
  /// How many classes the network has room for; 0 if it takes no labels.
  [[nodiscard]] int64_t classes() const;
  [[nodiscard]] Layout layout() const;
  /// Every setting that shapes the weights beyond rounding, but for the precision and the files.
  [[nodiscard]] Json identity() const;
  /// A line for each input that is not given or not there.
  [[nodiscard]] std::vector<std::string> missing_inputs() const;
};

/// `name` is a file or a bundled name. Opens neither the data nor any weights.
Recipe load_recipe(const std::string& name, const std::vector<std::string>& overrides);

}  // namespace ballast
