#include "cluster/slurm.h"

#include <fmt/ranges.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "cluster/launch.h"

namespace ballast {
namespace {

bool is_plain(const std::string& word) {
  return !word.empty() && std::ranges::all_of(word, [](unsigned char letter) {
    return std::isalnum(letter) != 0 || std::strchr("_-+=:,./@%", letter) != nullptr;
  });
}

std::string replaced(const std::string& text, char from, const std::string& to) {
  std::string result;
  for (const char letter : text) result += letter == from ? to : std::string(1, letter);
  return result;
}

std::string for_shell(const std::string& word) {
  return is_plain(word) ? word : "'" + replaced(word, '\'', "'\\''") + "'";
}

std::string for_shell(std::vector<std::string> words) {
  for (auto& word : words) word = for_shell(word);
  return fmt::format("{}", fmt::join(words, " "));
}

/// sbatch reads these lines itself, with quotes and backslashes but no expansion.
std::string directive(const std::string& option) {
  if (option.find_first_of("\r\n") != std::string::npos)
    throw LaunchError("an sbatch option cannot hold a line break: " + option);
  const size_t start = option.find('=') + 1;
  const std::string value = option.substr(start);
  if (is_plain(value)) return "#SBATCH " + option + "\n";
  return fmt::format("#SBATCH {}\"{}\"\n", option.substr(0, start),
                     replaced(replaced(value, '\\', "\\\\"), '"', "\\\""));
}

std::string directives(const BatchJob& job, const Site& site) {
  const std::string type = site.gpu_type.empty() ? "" : site.gpu_type + ":";
  std::vector<std::string> options{
      "--job-name=" + job.name,
      fmt::format("--nodes={}", job.nodes),
      fmt::format("--ntasks-per-node={}",
                  site.tasks_per_node > 0 ? site.tasks_per_node : std::max(site.gpus_per_node, 1)),
      "--time=" + site.time,
      fmt::format("--signal=USR1@{}", site.signal_seconds),
      "--requeue",
      "--open-mode=append",
      "--output=" + replaced(job.out, '%', "%%") + "/slurm-%j.out"};
  if (site.gpus_per_node > 0) {
    options.push_back(site.gpus_per_task ? fmt::format("--gpus-per-task={}1", type)
                                         : fmt::format("--gpus-per-node={}{}", type, site.gpus_per_node));
  }
  if (site.cpus_per_task > 0) options.push_back(fmt::format("--cpus-per-task={}", site.cpus_per_task));
  for (const auto& [name, value] : {std::pair{"partition", site.partition},
                                    {"account", site.account},
                                    {"qos", site.qos},
                                    {"mem", site.memory}}) {
    if (!value.empty()) options.push_back(fmt::format("--{}={}", name, value));
  }
  options.insert(options.end(), site.sbatch.begin(), site.sbatch.end());
  std::string text;
  for (const auto& option : options) text += directive(option);
  return text;
}

constexpr const char* kScript = R"bash(#!/bin/bash
{directives}
{setup}
cd {folder} || exit 2

# Slurm restarts the job by itself after a node failure, so the cap is checked on the way in.
ledger={out}/slurm-$SLURM_JOB_ID.restarts
stored=$({count} 2>/dev/null || echo 0)
before=-1 idle=0
[ -f "$ledger" ] && read -r before idle <"$ledger"
if [ "$stored" -gt "$before" ]; then idle=0; else idle=$((idle + 1)); fi
echo "$stored $idle" >"$ledger"
if [ "$idle" -gt {max_restarts} ]; then
  echo "ballast: giving up after {max_restarts} restarts in a row that made no progress" >&2
  exit 1
fi

# Since Slurm 22.05, srun does not inherit --cpus-per-task.
srun --mpi={mpi} --kill-on-bad-exit=1 ${{SLURM_CPUS_PER_TASK:+--cpus-per-task="$SLURM_CPUS_PER_TASK"}} \
  {command}
status=$?

# Go on after a clean stop, a signal or a fault, but not after bad input or when only failed rows are left.
# scancel ends this shell too, so a cancelled job never gets here.
if [ "$status" -ge 75 ] || {{ [ "$status" -eq 1 ] && [ "$({pending} 2>/dev/null)" != 0 ]; }}; then
  scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
)bash";

}  // namespace

std::string batch_script(const BatchJob& job, const Site& site) {
  using fmt::arg;
  return fmt::format(kScript, arg("directives", directives(job, site)),
                     arg("setup", fmt::format("{}", fmt::join(site.setup, "\n"))),
                     arg("folder", for_shell(job.folder.string())), arg("out", for_shell(job.out.string())),
                     arg("count", for_shell(job.count_command)), arg("max_restarts", site.max_restarts),
                     arg("mpi", for_shell(site.mpi)), arg("command", for_shell(job.command)),
                     arg("pending", for_shell(job.pending_command)));
}

bool submit_script(const std::filesystem::path& script) {
  std::string program = "sbatch", path = script;
  const std::array<char*, 3> words{program.data(), path.data(), nullptr};
  pid_t child = 0;
  if (const int error = posix_spawnp(&child, words[0], nullptr, nullptr, words.data(), environ); error != 0) {
    throw LaunchError(fmt::format("cannot run sbatch: {}. The script is {}", std::strerror(error), path));
  }
  int status = 0;
  return waitpid(child, &status, 0) == child && status == 0;
}

}  // namespace ballast
