// What the commands that sample into a store have in common.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "harness/commands/commands.h"
#include "harness/run/runner.h"
#include "harness/store/owner.h"

namespace ballast {

/// An experiment whose store this job has taken, and whose inputs are sound. All of it is collective.
class Opened {
 public:
  Opened(Job& job, const RunOptions& options);

  [[nodiscard]] std::vector<RowSettings> runnable() const;
  std::vector<RowSettings*> guided_rows(const std::function<bool(Tuned)>& wanted);
  /// Finds the scales of the rows that are `tuned: first`.
  void tune_first();

  Experiment experiment;
  Store store;
  Runner runner;

 private:
  Job& job_;
  ResumeOptions resume_;
  std::unique_ptr<Owner> owner_;
};

std::map<std::string, Json> records_by_name(const Store& store);

/// Runs `work` on every rank, within the time limit. Returns the exit status.
int with_opened(const RunOptions& options, const std::function<void(Job&, Opened&)>& work);

}  // namespace ballast
