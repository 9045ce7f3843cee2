#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace ballast {

/// What differs between clusters.
struct Site {
  int gpus_per_node = 8;       ///< 0 for a job on CPUs.
  int tasks_per_node = 0;      ///< 0: one for each GPU, or one in all.
  bool gpus_per_task = false;  ///< Bind with --gpus-per-task instead of --gpus-per-node.
  std::string gpu_type, partition, account, qos, memory;
  std::string time = "24:00:00";
  int cpus_per_task = 0;
  std::string mpi = "pmix";
  int signal_seconds = 120;         ///< How long before the time limit the ranks are told to stop.
  int max_restarts = 3;             ///< In a row, without a new sample.
  std::vector<std::string> sbatch;  ///< Further options, such as --constraint=h100.
  std::vector<std::string> setup;   ///< Shell lines, run as written.
};

struct BatchJob {
  std::string name;
  int nodes = 1;
  std::filesystem::path folder, out;  ///< Absolute: where to run, and the run's store.
  std::vector<std::string> command;
  std::vector<std::string> count_command;    ///< Prints how much work is done.
  std::vector<std::string> pending_command;  ///< Prints how much is neither done nor beyond mending.
};

/// A script with one task per GPU that requeues itself until the run is done or makes no more progress.
std::string batch_script(const BatchJob& job, const Site& site);

/// Runs sbatch, which prints the job's number, and returns whether it succeeded.
bool submit_script(const std::filesystem::path& script);

}  // namespace ballast
