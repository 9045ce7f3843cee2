#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <string>
#include <vector>

#include "cluster/binding.h"
#include "cluster/collectives.h"
#include "cluster/world.h"
#include "harness/common/json.h"
#include "metrics/share.h"

namespace ballast {

enum ExitStatus : int {
  kDone = 0,
  kFailed = 1,
  kBadInput = 2,
  kRegression = 3,
  kUndecided = 4,
  kStopped = 75
};

/// The exit status and message for an exception.
Outcome outcome_of(const std::exception& error);

struct JobOptions {
  int ranks = 0;  ///< 0: one for each GPU.
  DeviceChoice device = DeviceChoice::kAuto;
  GatherChoice gather = GatherChoice::kAuto;
  double rank_timeout = 30;
  std::vector<std::string> arguments;  ///< Of this program, for starting it again as ranks.
};

/// Where there is no GPU, and the user has named neither ranks nor threads, asks for a rank on each core, up
/// to `most()`.
JobOptions spread_over_cores(JobOptions options, const std::function<int64_t()>& most);

/// One rank's means of working with the others.
class Job {
 public:
  Job(World& ranks, const JobOptions& options);

  World& world;
  Binding binding;
  Collectives collectives;
  std::string output;  ///< Rank 0's goes to standard output when the job ends, even if it then fails.
  int status = kDone;  ///< What this rank reports if it does not fail.

  [[nodiscard]] at::Device device() const { return binding.device; }
  Share share();
  /// This rank's part [first, second) of `count` items, in whole blocks.
  [[nodiscard]] std::pair<int64_t, int64_t> part_of(int64_t count, int64_t block) const;

  /// Prints on standard error, on rank 0.
  void say(const std::string& line) const;

  /// Its host, device and threads, in a line.
  [[nodiscard]] std::string describe_rank() const;
  /// What computes on this rank: code, libraries, device and threads.
  [[nodiscard]] Json origin() const;
  /// That, with the job's shape and the time. On rank 0, which keeps the records, also `circumstances`.
  [[nodiscard]] Json provenance() const;
};

/// Runs `work` on every rank: in the job that started this process, alone, or in ranks that it starts after
/// `check_early` has passed. A failure on any rank ends all of them and is printed once. Returns the exit
/// status.
int run_job(const JobOptions& options, const std::function<void()>& check_early,
            const std::function<void(Job&)>& work);

}  // namespace ballast
