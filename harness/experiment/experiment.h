#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "harness/experiment/catalog.h"
#include "harness/experiment/network_settings.h"
#include "harness/json.h"
#include "metrics/score.h"
#include "sampler/guided_diffusion.h"

namespace ballast {

inline constexpr int64_t kMostSamples = 10'000'000;
inline constexpr int64_t kLargestBatch = 16'384;

struct ScoringSettings {
  ExtractorSettings extractor;
  InputFile reference;
  Protocol protocol = Protocol::kExact;
};

/// One row of the table, checked and with every default filled in.
struct RowSettings {
  std::string name;
  int64_t samples = 50'000;
  int64_t batch = 0;                                     ///< 0: chosen from the networks and the device.
  at::ScalarType precision = at::ScalarType::Undefined;  ///< Undefined: chosen from the device.
  bool deterministic = false;
  bool tuned = true;  ///< Whether the scale is more than a guess.

  NetworkSettings denoiser, guide;        ///< The guide counts only if there is guidance.
  std::optional<int64_t> denoiser_label;  ///< Given to the denoiser in place of the sample's class.
  Guidance guidance = Guidance::kNone;
  Process process;
  Labelling labelling;
  ScoringSettings scoring;

  /// Every setting that shapes the images, and no other. With the precision and the weights, it identifies
  /// the row.
  Json sampling;

  [[nodiscard]] std::vector<const NetworkSettings*> networks() const;
};

struct Experiment {
  std::string name;
  std::filesystem::path path;
  std::vector<RowSettings> rows;
  std::vector<std::string> notes;

  /// Every file that its rows read, each once.
  [[nodiscard]] std::vector<InputFile> inputs() const;
};

/// An experiment as the command line names it.
struct ExperimentChoice {
  std::string name;  ///< A file or a bundled name.
  std::vector<std::string> overrides;
  std::vector<std::string> only;  ///< Each a row's name, or several with commas between. Empty: all.
};

/// Opens none of the weights or references.
Experiment load_experiment(const ExperimentChoice& choice);

}  // namespace ballast
