#include "harness/gate/commands.h"
#include "harness/program/command_line.h"

namespace ballast {
namespace {

void add_shared(CLI::App& command, RuleOptions& rule, std::vector<std::string>& only, bool& json) {
  command.add_option("--only", only, "These rows alone, with commas between")->allow_extra_args(false);
  add_rule(command, rule);
  command.add_flag("--json", json, "Print JSON");
}

void add_compare(CommandLine& line) {
  auto [command, options] = line.add<CompareOptions>(
      "compare", "Judge a run against a baseline: exit 0 if it passes, 3 on a regression, 4 if undecided",
      "baseline.json runs/new --junit gate.xml", [](const CompareOptions& given) {
        return given.accept ? accept_command(given) : compare_command(given);
      });
  command.add_option("baseline", options.baseline, "A run, RUN:ROW or a baseline file")->required();
  command.add_option("run", options.run, "The same kinds")->required();
  add_shared(command, options.rule, options.only, options.json);
  CLI::Option* junit = command.add_option("--junit", options.junit, "Also write JUnit XML to this file");
  CLI::Option* markdown =
      command.add_option("--markdown", options.markdown, "Also write Markdown to this file");
  command.add_flag("--accept", options.accept, "Do not compare, but make the baseline file hold this run")
      ->excludes(junit, markdown);
}

void add_history(CommandLine& line) {
  auto [command, options] =
      line.add<HistoryOptions>("history", "Record results by commit, and name the first commit of each shift",
                               "runs/new --plot history.svg", history_command);
  CLI::Option* run = command.add_option("run", options.run, "A run to record first");
  command.add_option("--file", options.file, "Default: results/history.jsonl");
  command
      .add_option("--commit", options.commit,
                  "Record it under this name (default: the commit that it ran at)")
      ->needs(run);
  command.add_option("--plot", options.plot, "Draw the history in FILE.svg or FILE.pdf");
  add_shared(command, options.rule, options.only, options.json);
}

}  // namespace

void add_rule(CLI::App& command, RuleOptions& rule) {
  command
      .add_option("--metrics", rule.metrics,
                  "The metrics that count, with commas between (default: the main ones)")
      ->delimiter(',')
      ->allow_extra_args(false);
  command
      .add_option(
          "--tolerance", rule.tolerances,
          "A change that does not matter, as fid=0.5 or accuracy=5%; without a name, for every metric")
      ->delimiter(',')
      ->allow_extra_args(false);
  command.add_option("--alpha", rule.alpha, "The chance of any false alarm at most (default: 0.05)")
      ->check(CLI::Range(1e-9, 0.5));
}

void add_gate_commands(CommandLine& line) {
  add_compare(line);
  add_history(line);
}

}  // namespace ballast
