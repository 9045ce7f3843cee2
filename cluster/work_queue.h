#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "cluster/world.h"

namespace ballast {

struct Task {
  int64_t group = 0, item = 0;
};

/// Hands out rank 0's tasks one at a time, so that a slow rank delays nobody. Every rank makes one, and calls
/// `next` until it is empty. A thread answers on rank 0, because a rank that is sampling makes no MPI
/// progress.
class WorkQueue {
 public:
  /// Only rank 0's `tasks` count.
  WorkQueue(World& world, std::vector<Task> tasks, size_t groups);
  /// Leaving before the end stops the whole job. Rank 0 waits for the others.
  ~WorkQueue();

  /// Reports the task in hand as finished, and takes another.
  std::optional<Task> next();
  /// Has `next` report the task in hand as failed instead, which drops the rest of its group.
  void fail_group() { report_ = Report::kFailed; }

  /// On rank 0, from any thread: each group's finished tasks, and whether it was dropped.
  struct Tally {
    int64_t finished = 0;
    bool dropped = false;
  };
  [[nodiscard]] std::vector<Tally> tallies() const;

 private:
  enum class Report : int64_t { kFirst, kFinished, kFailed, kLeaving };

  std::optional<Task> answer(Report report, int64_t group);
  std::optional<Task> ask(Report report);
  void serve();

  World& world_;
  Report report_ = Report::kFirst;
  std::optional<Task> in_hand_;
  bool drained_ = false;

  mutable std::mutex mutex_;
  std::vector<Task> tasks_;
  size_t handed_out_ = 0;
  std::vector<Tally> tallies_;
  int working_;
  std::atomic<bool> leader_waits_ = false;
  std::thread server_;
};

}  // namespace ballast
