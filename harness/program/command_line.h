// What the commands' options share.
#pragma once

#include <CLI/CLI.hpp>

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "harness/experiment/experiment.h"
#include "harness/experiment/names.h"
#include "harness/gate/rule.h"
#include "harness/run/job.h"

namespace ballast {

class CommandLine {
 public:
  explicit CommandLine(std::vector<std::string> arguments);

  /// Adds a command, and returns it with the options that `action` will get.
  template <class Options>
  std::pair<CLI::App&, Options&> add(const std::string& name, const std::string& help,
                                     const std::string& example, std::function<int(Options&)> action) {
    const auto options = std::make_shared<Options>();
    CLI::App* command = app_.add_subcommand(name, help)->footer("Example: ballast " + name + " " + example);
    actions_[command] = [options, action = std::move(action)] { return action(*options); };
    return {*command, *options};
  }

  /// --ranks, and `add_ranks_options`.
  void add_job(CLI::App& command, JobOptions& job) const;

  /// Returns the exit status.
  int execute();

 private:
  std::vector<std::string> arguments_;
  CLI::App app_{"Ablation sweeps of guided diffusion sampling, on any number of GPUs", "ballast"};
  std::map<const CLI::App*, std::function<int()>> actions_;
};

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

CLI::Option* add_duration(CLI::App& command, const std::string& flag, double& seconds,
                          const std::string& help);
/// EXPERIMENT, which it returns, with its overrides and --only.
CLI::Option* add_experiment(CLI::App& command, ExperimentChoice& choice);
void add_device(CLI::App& command, JobOptions& job);
/// --device, --gather and --rank-timeout.
void add_ranks_options(CLI::App& command, JobOptions& job);

/// --metrics, --tolerance and --alpha.
void add_rule(CLI::App& command, RuleOptions& rule);

void add_training_commands(CommandLine& line);
void add_report_commands(CommandLine& line);
void add_gate_commands(CommandLine& line);

}  // namespace ballast
