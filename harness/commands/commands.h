// One function for each command. Each returns the exit status, or throws.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "harness/experiment/experiment.h"
#include "harness/gate/rule.h"
#include "harness/run/job.h"
#include "harness/run/plan.h"

namespace ballast {

struct RunOptions {
  ExperimentChoice experiment;
  std::filesystem::path out;  ///< Empty: runs/ and the experiment's name.
  ResumeOptions resume;
  JobOptions job;
  double time_limit = 0;  ///< In seconds. 0: none.
  double commit_seconds = 30;
  bool json = false, dry_run = false;

  [[nodiscard]] std::filesystem::path out_for(const Experiment& loaded) const {
    return out.empty() ? "runs" / std::filesystem::path(loaded.name) : out;
  }
};
int run_command(const RunOptions& options);
int dry_run_command(const RunOptions& options);

struct TuneOptions {
  RunOptions run;
  std::filesystem::path output;  ///< Empty: tuned.yaml in the run.
};
int tune_command(const TuneOptions& options);

struct EquivalenceOptions {
  RunOptions run;
  std::vector<std::string> precisions;
  RuleOptions rule{.both_ways = true};
};
int equivalence_command(EquivalenceOptions options);

struct SampleOptions {
  ExperimentChoice experiment;
  std::filesystem::path output = "samples.png";
  int64_t count = 10, first = 0;
  std::vector<int64_t> labels;  ///< Taken in turn. Empty: as in a run.
  JobOptions job;
};
int sample_command(const SampleOptions& options);

struct SubmitOptions {
  RunOptions run;
  int nodes = 1;
  std::filesystem::path site;          ///< Empty: the user's, if there is one.
  std::vector<std::string> run_flags;  ///< Further options of `run`.
  bool print = false;
};
int submit_command(const SubmitOptions& options);

struct ExtractorChoice {
  std::string name = "inception";
  std::filesystem::path weights;  ///< Empty: the published ones.

  ScriptInput input;

  [[nodiscard]] ExtractorSettings find() const {
    auto found = find_extractor(
        name, weights.empty() ? std::nullopt : std::optional(std::filesystem::absolute(weights)), "");
    found.input = input;
    return found;
  }
};

struct ScoreCommandOptions {
  std::vector<std::string>
      paths;  ///< The samples; or, as the ADM evaluator takes them, the reference and the samples.
  std::string reference, only, protocol, name;
  std::filesystem::path content, style;  ///< For style transfer's losses, in place of a reference.
  int64_t size = 256;
  ExtractorChoice extractor;
  std::filesystem::path out;
  JobOptions job;
  bool fid_infinity = false, json = false;
};
int score_command(const ScoreCommandOptions& options);
/// Scores ADM's published 128-pixel batch, and compares the result with that suite's figures.
int check_published_command(const JobOptions& options);

struct ReferenceOptions {
  std::string images;
  std::filesystem::path output;
  int64_t size = 0;  ///< 0: as the images are.
  int64_t keep = 10'000;
  ExtractorChoice extractor;
  JobOptions job;
};
int reference_command(const ReferenceOptions& options);

struct ExportOptions {
  std::filesystem::path run, output;
  std::string row;
};
int export_command(const ExportOptions& options);

struct StatusOptions {
  std::filesystem::path run;
  bool json = false, count = false, pending = false, metrics = true;
};
int status_command(const StatusOptions& options);

struct DoctorOptions {
  ExperimentChoice experiment;
  JobOptions job;
  bool published = false;
};
/// `experiment.name` may be empty.
int doctor_command(const ExperimentChoice& experiment, const JobOptions& options);

int fetch_command(const ExperimentChoice& wanted);
void fetch(const InputFile& file);

struct BenchOptions {
  std::string model = "fashion", precision = "auto", guidance = "clean";
  std::vector<std::string> overrides;
  int64_t batch = 0;
  int steps = 20, repeats = 5;
  JobOptions job;
  bool json = false;
};
int bench_command(const BenchOptions& options);

}  // namespace ballast
