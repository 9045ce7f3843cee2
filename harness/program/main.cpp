// The command line.
#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include <csignal>
#include <regex>

#include "harness/build_info.h"
#include "harness/commands/commands.h"
#include "harness/experiment/names.h"

namespace ballast {
namespace {

template <class Table>
CLI::Validator one_of(const Table& table) {
  std::vector<std::string> names;
  names.reserve(table.size());
  for (const auto& [name, value] : table) names.push_back(name);
  return CLI::IsMember(names);
}

template <class Value>
void add_choice(CLI::App& command, const std::string& flag, Value& value, const Names<Value>& names,
                const std::string& help) {
  command
      .add_option_function<std::string>(
          flag, [&value, names](const std::string& name) { value = value_of(name, names); }, help)
      ->check(one_of(names));
}

/// Takes 90, 90s, 15m, 2h, 1d or 1:30:00, and leaves seconds.
std::string to_seconds(std::string& text) {
  std::smatch parts;
  if (std::regex_match(text, parts, std::regex(R"((\d{1,3}):(\d\d):(\d\d))"))) {
    text = std::to_string(std::stoi(parts[1]) * 3600 + std::stoi(parts[2]) * 60 + std::stoi(parts[3]));
  } else if (std::regex_match(text, parts, std::regex(R"((\d{1,7}(?:\.\d{1,9})?) ?(s|m|min|h|d)?)"))) {
    const std::map<std::string, int> seconds{{"", 1},     {"s", 1},    {"m", 60},
                                             {"min", 60}, {"h", 3600}, {"d", 86400}};
    text = std::to_string(std::min(std::stod(parts[1]) * seconds.at(parts[2]), 1e9));
  } else {
    return "give seconds, or a time such as 90s, 15m, 2h or 1:30:00";
  }
  return "";
}

CLI::Option* add_duration(CLI::App& command, const std::string& flag, double& seconds,
                          const std::string& help) {
  return command.add_option(flag, seconds, help)
      ->transform(CLI::Validator(to_seconds, ""))
      ->type_name("TIME");
}

class CommandLine {
 public:
  explicit CommandLine(std::vector<std::string> arguments) : arguments_(std::move(arguments)) {
    app_.set_version_flag("--version", fmt::format("Ballast {} ({})", kBuild.version, kBuild.commit));
    app_.require_subcommand(1);
    add_run();
    add_score();
    add_export();
    add_status();
    add_submit();
    add_reference();
    add_fetch();
    add_doctor();
    add_bench();
  }

  int execute() try {
    app_.parse(std::vector<std::string>(arguments_.rbegin(), arguments_.rend()));
    return actions_.at(app_.get_subcommands().front())();
  } catch (const CLI::ParseError& error) {
    return app_.exit(error) == 0 ? kDone : kBadInput;
  }

 private:
  CLI::App& add_command(const std::string& name, const std::string& help, const std::string& example,
                        std::function<int()> action) {
    CLI::App* command = app_.add_subcommand(name, help)->footer("Example: ballast " + name + " " + example);
    actions_[command] = std::move(action);
    return *command;
  }

  static CLI::Option* add_experiment(CLI::App& command, ExperimentChoice& choice) {
    CLI::Option* name = command.add_option("experiment", choice.name, "A YAML file or a bundled name");
    command.add_option("overrides", choice.overrides, "Settings as key=value, such as methods.raw.scale=2");
    command.add_option("--only", choice.only, "These rows alone, with commas between")
        ->allow_extra_args(false);
    return name;
  }

  static void add_device(CLI::App& command, JobOptions& job) {
    add_choice(command, "--device", job.device,
               {{"auto", DeviceChoice::kAuto}, {"cpu", DeviceChoice::kCpu}, {"cuda", DeviceChoice::kGpu}},
               "Default: GPUs if there are any");
  }

  static void add_ranks_options(CLI::App& command, JobOptions& job) {
    add_device(command, job);
    add_choice(command, "--gather", job.gather,
               {{"auto", GatherChoice::kAuto}, {"mpi", GatherChoice::kMpi}, {"nccl", GatherChoice::kNccl}},
               "Default: NCCL if each rank has its own GPU");
    add_duration(command, "--rank-timeout", job.rank_timeout,
                 "End the job if a rank is silent this long (default: 30s)")
        ->check(CLI::Range(1.0, 1e9));
  }

  void add_job(CLI::App& command, JobOptions& job) {
    job.arguments = arguments_;
    command.add_option("--ranks", job.ranks, "Ranks to start on this host (default: one for each GPU)")
        ->check(CLI::Range(1, 4096));
    add_ranks_options(command, job);
  }

  static void add_sweep(CLI::App& command, RunOptions& run) {
    add_experiment(command, run.experiment)->required();
    command.add_option("--out", run.out, "The run's folder (default: runs/EXPERIMENT)");
    command.add_flag("--accept-code-change", run.resume.accept_code,
                     "Keep samples that other sampling code made");
    add_duration(command, "--time-limit", run.time_limit, "Stop cleanly after this long");
    add_duration(command, "--commit-every", run.commit_seconds,
                 "How long a finished batch may wait for the disk (default: 30s)");
  }

  static void add_extractor(CLI::App& command, ExtractorChoice& choice) {
    command.add_option("--extractor", choice.name, "Default: inception")
        ->check(CLI::IsMember(extractor_choices()));
    command.add_option("--weights", choice.weights, "The extractor's weights (default: the published ones)");
  }

  void add_run() {
    auto& command =
        add_command("run", "Sample and score the rows of an experiment; the same command continues",
                    "fashion samples=1000 --only raw,filter --out runs/a",
                    [this] { return dry_run_ ? dry_run_command(run_) : run_command(run_); });
    add_sweep(command, run_);
    add_job(command, run_.job);
    command.add_flag("--fresh", run_.resume.fresh, "Set the rows' samples aside and start again");
    command.add_flag("--dry-run", dry_run_, "Say what is done, left and missing, and do nothing");
    command.add_flag("--json", run_.json, "Print JSON");
  }

  void add_score() {
    auto& command =
        add_command("score", "Score any samples against a reference", "samples.npz --reference imagenet256",
                    [this] { return score_command(score_); });
    command
        .add_option("samples", score_.paths,
                    "An npz, npy, folder, zip or run; or REFERENCE SAMPLES, as for the ADM evaluator")
        ->required()
        ->expected(1, 2);
    command.add_option("--reference", score_.reference, "The same kinds, or a published batch by name");
    command.add_option("--only", score_.only, "The row, if the samples are a run");
    add_extractor(command, score_.extractor);
    command.add_option("--protocol", score_.protocol, "Default: exact, but adm in the evaluator's form")
        ->check(one_of(kProtocols));
    command.add_flag("--fid-infinity", score_.fid_infinity, "Also extrapolate FID to infinite samples");
    command.add_option("--out", score_.out, "Keep the result as a row of this run");
    command.add_option("--name", score_.name, "That row's name")->check([](const std::string& name) {
      return name.size() <= 80 ? "" : "give at most 80 bytes";
    });
    command.add_flag("--json", score_.json, "Print JSON");
    add_job(command, score_.job);
  }

  void add_export() {
    auto& command = add_command("export", "Write a row's images as an ADM npz or a folder of PNGs",
                                "runs/fashion --only filter -o filter.npz",
                                [this] { return export_command(export_.run, export_.row, export_.output); });
    command.add_option("run", export_.run, "The run's folder")->required();
    command.add_option("--only", export_.row, "The row");
    command.add_option("-o,--output", export_.output, "FILE.npz or a new folder")->required();
  }

  void add_status() {
    auto& command = add_command("status", "Show a run's progress and interim metrics; safe while it runs",
                                "runs/fashion", [this] { return status_command(status_); });
    command.add_option("run", status_.run, "The run's folder")->required();
    command.add_flag("!--no-metrics", status_.metrics, "Skip the interim metrics");
    command.add_flag("--count", status_.count, "Print only the number of stored samples");
    command.add_flag("--pending", status_.pending,
                     "Print only the number of rows that are neither scored nor failed");
    command.add_flag("--json", status_.json, "Print JSON");
  }

  void add_submit() {
    auto& command =
        add_command("submit", "Submit a run to Slurm, as a job that requeues itself",
                    "imagenet256 --nodes 8 --site site.yaml", [this] {
                      for (const char* flag :
                           {"--device", "--gather", "--rank-timeout", "--time-limit", "--commit-every"}) {
                        for (const auto& value : app_.get_subcommand("submit")->get_option(flag)->results())
                          submit_.run_flags.push_back(flag + ("=" + value));
                      }
                      return submit_command(submit_);
                    });
    add_sweep(command, submit_.run);
    add_ranks_options(command, submit_.run.job);
    command.add_option("--nodes", submit_.nodes, "Default: 1")->check(CLI::Range(1, 65'536));
    command.add_option("--site", submit_.site,
                       "The cluster's settings (default: ~/.config/ballast/site.yaml)");
    command.add_flag("--print", submit_.print, "Show the script instead");
  }

  void add_reference() {
    auto& command =
        add_command("reference", "Make an ADM reference batch from images",
                    "photos/ --size 256 -o photos.npz", [this] { return reference_command(reference_); });
    command.add_option("images", reference_.images, "An npz, npy, folder, zip or run")->required();
    command.add_option("-o,--output", reference_.output, "FILE.npz")->required();
    command.add_option("--size", reference_.size, "The side to crop to (default: that of the images)")
        ->check(CLI::Range(1, 4096));
    command
        .add_option("--keep", reference_.keep, "Images to keep beside the statistics of all (default: 10000)")
        ->check(CLI::Range(int64_t{1}, kMostSamples));
    add_extractor(command, reference_.extractor);
    add_job(command, reference_.job);
  }

  void add_fetch() {
    auto& command = add_command("fetch", "Download an experiment's published inputs, or one of them by name",
                                "imagenet256", [this] { return fetch_command(experiment_); });
    add_experiment(command, experiment_)->required();
  }

  void add_doctor() {
    auto& command = add_command(
        "doctor", "Check the ranks, the fused ops and an experiment's networks", "fashion --ranks 2", [this] {
          return published_ ? check_published_command(doctor_) : doctor_command(experiment_, doctor_);
        });
    CLI::Option* experiment = add_experiment(command, experiment_);
    command
        .add_flag("--published", published_,
                  "Fetch ADM's 128-pixel sample batch, score it, and compare with the published figures")
        ->excludes(experiment);
    add_job(command, doctor_);
  }

  void add_bench() {
    auto& command = add_command("bench", "Time a whole guided step, on random weights", "adm256 --batch 8",
                                [this] { return bench_command(bench_); });
    command.add_option("model", bench_.model, "Default: fashion")->check(one_of(denoiser_presets()));
    command.add_option("--batch", bench_.batch, "Default: as a run would choose")
        ->check(CLI::Range(int64_t{1}, kLargestBatch));
    command.add_option("--steps", bench_.steps, "In each timed trajectory (default: 20)")
        ->check(CLI::Range(2, 1000));
    command.add_option("--precision", bench_.precision)->check(one_of(kPrecisions));
    command.add_option("--guidance", bench_.guidance)->check(one_of(kGuidances));
    command.add_flag("--json", bench_.json, "Print JSON");
    add_device(command, bench_.job);
  }

  std::vector<std::string> arguments_;
  CLI::App app_{"Ablation sweeps of guided diffusion sampling, on any number of GPUs", "ballast"};
  std::map<const CLI::App*, std::function<int()>> actions_;

  RunOptions run_;
  ScoreCommandOptions score_;
  struct {
    std::filesystem::path run, output;
    std::string row;
  } export_;
  StatusOptions status_;
  SubmitOptions submit_;
  ReferenceOptions reference_;
  ExperimentChoice experiment_;
  JobOptions doctor_;
  BenchOptions bench_;
  bool dry_run_ = false, published_ = false;
};

}  // namespace
}  // namespace ballast

// NOLINTNEXTLINE(bugprone-exception-escape): only printing the error could throw.
int main(int argc, char** argv) try {
  // A file-size quota then fails a write, with a message, instead of killing the process.
  std::signal(SIGXFSZ, SIG_IGN);
  return ballast::CommandLine({argv + 1, argv + argc}).execute();
} catch (const std::exception& error) {
  const auto [status, message] = ballast::outcome_of(error);
  fmt::print(stderr, "ballast: {}\n", message);
  return status;
}
