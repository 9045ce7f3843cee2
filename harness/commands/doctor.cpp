#include <fmt/format.h>

#include <set>

#include "harness/commands/commands.h"
#include "harness/run/checkups.h"
#include "harness/run/network_cache.h"

namespace ballast {
namespace {

struct Report {
  std::string text;
  bool sound = true;

  void add(const std::string& heading, const std::vector<Finding>& findings) {
    text += heading + "\n";
    for (const auto& finding : findings) {
      text += fmt::format("  {} {}\n", finding.sound ? "ok    " : "FAILED", finding.text);
      sound = sound && finding.sound;
    }
  }
};

Report examine_rank(Job& job) {
  const Json facts = job.provenance();
  Report report;
  auto findings = check_ops(job.device());
  // The job would not have started otherwise.
  findings.insert(findings.begin(), {true, fmt::format("{} gather and sum among {} ranks",
                                                       job.collectives.name(), job.world.size())});
  report.add(fmt::format("{}\n  Ballast {} ({}), LibTorch {}, {}, {}", job.describe_rank(),
                         facts.value("ballast", ""), facts.value("commit", ""), facts.value("libtorch", ""),
                         facts.value("mpi", ""), facts.value("gpu_libraries", "")),
             findings);
  return report;
}

/// Rows that differ only in their filter, scale or solver are checked once.
void examine_experiment(const Job& job, const Experiment& experiment, Report& report) {
  check_inputs(experiment);
  std::set<std::string> seen;
  for (const auto& row : experiment.rows) {
    if (!row.not_run.empty()) continue;
    std::string key =
        to_text({row.sampling.at("prediction"), row.sampling.at("schedule"), row.sampling.at("guidance")});
    for (const auto* network : row.networks()) key += network_key(*network);
    if (seen.insert(key).second) report.add("row " + row.name, check_networks(row, job.device()));
  }
}

}  // namespace

int doctor_command(const ExperimentChoice& experiment, const JobOptions& options) {
  const auto check = [&] {
    if (!experiment.name.empty()) require_present(load_experiment(experiment).inputs());
  };
  return run_job(options, check, [&](Job& job) {
    check();
    Report report = examine_rank(job);
    const auto texts = job.world.from_all(std::exchange(report.text, ""));
    if (job.world.leads()) {
      for (const auto& text : texts) job.output += text;
      if (!experiment.name.empty()) examine_experiment(job, load_experiment(experiment), report);
      job.output += report.text;
    }
    job.world.meet();
    if (!report.sound) throw std::runtime_error("a check has failed");
  });
}

}  // namespace ballast
