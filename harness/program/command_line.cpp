#include "harness/program/command_line.h"

#include <fmt/format.h>

#include <regex>

#include "harness/common/build_info.h"

namespace ballast {
namespace {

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

}  // namespace

CommandLine::CommandLine(std::vector<std::string> arguments) : arguments_(std::move(arguments)) {
  app_.set_version_flag("--version", fmt::format("Ballast {} ({})", kBuild.version, kBuild.commit));
  app_.require_subcommand(1);
  app_.footer("Start with: ballast run fashion --only raw,filter\nEach command's --help has an example.");
}

int CommandLine::execute() try {
  app_.parse(std::vector<std::string>(arguments_.rbegin(), arguments_.rend()));
  return actions_.at(app_.get_subcommands().front())();
} catch (const CLI::ParseError& error) {
  return app_.exit(error) == 0 ? kDone : kBadInput;
}

CLI::Option* add_duration(CLI::App& command, const std::string& flag, double& seconds,
                          const std::string& help) {
  return command.add_option(flag, seconds, help)
      ->transform(CLI::Validator(to_seconds, ""))
      ->type_name("TIME");
}

CLI::Option* add_experiment(CLI::App& command, ExperimentChoice& choice) {
  CLI::Option* name = command.add_option("experiment", choice.name, "A YAML file or a bundled name");
  command.add_option("overrides", choice.overrides, "Settings as key=value, such as methods.raw.scale=2");
  command.add_option("--only", choice.only, "These rows alone, with commas between")->allow_extra_args(false);
  return name;
}

void add_device(CLI::App& command, JobOptions& job) {
  add_choice(command, "--device", job.device,
             {{"auto", DeviceChoice::kAuto}, {"cpu", DeviceChoice::kCpu}, {"cuda", DeviceChoice::kGpu}},
             "Default: GPUs if there are any");
}

void add_ranks_options(CLI::App& command, JobOptions& job) {
  add_device(command, job);
  add_choice(command, "--gather", job.gather,
             {{"auto", GatherChoice::kAuto}, {"mpi", GatherChoice::kMpi}, {"nccl", GatherChoice::kNccl}},
             "Default: NCCL if each rank has its own GPU");
  add_duration(command, "--rank-timeout", job.rank_timeout,
               "End the job if a rank is silent this long (default: 30s)")
      ->check(CLI::Range(1.0, 1e9));
}

void CommandLine::add_job(CLI::App& command, JobOptions& job) const {
  job.arguments = arguments_;
  command
      .add_option("--ranks", job.ranks,
                  "Ranks to start on this host (default: one for each GPU, or as suits the cores)")
      ->check(CLI::Range(1, 4096));
  add_ranks_options(command, job);
}

}  // namespace ballast
