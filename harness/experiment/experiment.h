#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "harness/common/json.h"
#include "harness/experiment/catalog.h"
#include "harness/experiment/guide_settings.h"
#include "harness/experiment/network_settings.h"
#include "metrics/score.h"
#include "sampler/method.h"
#include "sampler/probe.h"
#include "sampler/process.h"

namespace ballast {

inline constexpr int64_t kMostSamples = 10'000'000;
inline constexpr int64_t kLargestBatch = 16'384;

struct ScoringSettings {
  ExtractorSettings extractor;
  InputFile reference;
  Protocol protocol = Protocol::kExact;

  /// A row whose guide has metrics of its own needs no reference.
  [[nodiscard]] bool has_reference() const { return !reference.path.empty(); }
};

/// What a row's scale rests on.
enum class Tuned {
  kYes,
  kNo,      ///< A guess.
  kFirst,   ///< A guess, from which `run` tunes before it samples.
  kFixed,   ///< Set on purpose, so `tune` leaves it.
  kOnEdge,  ///< The best of a search, but on its edge.
};

struct TuningSettings {
  int64_t samples = 5000;  ///< For each finalist.
  uint64_t seed = 1'000'003;
  std::vector<double> scales;                                 ///< The ends of the first scan.
  std::map<std::string, double> minimise, at_least, at_most;  ///< By metric: weights, and bounds.
};

struct ClassifierFree {
  double weight = 1;  ///< 1: off.
  int64_t null_label = -1, channels = 0;
};

/// A user's gradient rule.
struct RuleSettings {
  NetworkSettings script;
  std::map<std::string, double> parameters;
};

/// One row of the table, checked and with every default filled in.
struct RowSettings {
  std::string name;
  std::string not_run;  ///< Why it cannot be sampled; empty if it can.
  int64_t samples = 50'000;
  int64_t batch = 0;                                     ///< 0: chosen from the networks and the device.
  at::ScalarType precision = at::ScalarType::Undefined;  ///< Undefined: chosen from the device.
  bool deterministic = true;
  bool graph = true;  ///< Whether a GPU replays the step as a graph.
  int64_t traced = 0;
  Tuned tuned = Tuned::kYes;
  TuningSettings tuning;

  NetworkSettings denoiser;
  std::optional<int64_t> denoiser_label;  ///< Given to the denoiser in place of the sample's class.
  ClassifierFree cfg;
  std::optional<NetworkSettings> decoder;
  double latent_scale = 0.18215;
  std::vector<int64_t> image_shape;  ///< {C, H, W}, after any decoder.

  std::vector<GuideSettings> guides;  ///< Without guidance, they only give the classes and their metrics.
  Guidance guidance = Guidance::kNone;
  std::optional<RuleSettings> rule;
  Process process;
  Labelling labelling;

  ScoringSettings scoring;
  std::optional<NetworkSettings> judge;

  /// Every setting that shapes the images, and no other. With the precision and the files, it identifies
  /// the row.
  Json sampling;
  /// What its record says for reports: its place in a table and a sweep, and published figures.
  Json captions = Json::object();
  SettingMap typed;  ///< What it was read from.

  [[nodiscard]] bool is_tuned() const { return tuned != Tuned::kNo && tuned != Tuned::kFirst; }
  /// Those that sample it, and those that only score it.
  [[nodiscard]] std::vector<const NetworkSettings*> networks() const;
  [[nodiscard]] std::vector<const NetworkSettings*> scoring_networks() const;
  [[nodiscard]] std::vector<InputFile> inputs() const;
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
  std::vector<std::string>
      only;            ///< Each a row's or a sweep's name, or several with commas between. Empty: all.
  bool scored = true;  ///< Otherwise its rows have no reference and no judge.
};

/// Opens none of the weights or references.
Experiment load_experiment(const ExperimentChoice& choice);

}  // namespace ballast
