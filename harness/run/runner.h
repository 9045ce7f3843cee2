#pragma once

#include <functional>
#include <vector>

#include "harness/run/plan.h"
#include "harness/run/scoring.h"
#include "harness/run/workshop.h"

namespace ballast {

/// Takes rows from their settings to their results. All of it is collective.
class Runner {
 public:
  /// `publish` hears the progress on rank 0.
  Runner(Job& job, double commit_seconds, std::function<void(const Json&)> publish)
      : job_(job),
        networks_(job.device()),
        yardsticks_(job, networks_),
        commit_seconds_(commit_seconds),
        publish_(std::move(publish)) {}

  /// Opens the rows' references, so that a bad one shows before any sampling.
  void prepare(const std::vector<RowSettings>& rows);

  /// Samples what `store` lacks, scores the rows, and returns their records. A row that has failed has
  /// "error".
  Json complete(const std::vector<RowSettings>& rows, const Store& store, const ResumeOptions& resume);

 private:
  void settle_batches(const std::vector<PlannedRow>& rows, const Store& store, const ResumeOptions& resume,
                      Json& records);
  void trace(const std::vector<PlannedRow>& rows, const Store& store, Json& records);
  void score(const PlannedRow& row, const Store& store, Json& record);

  Job& job_;
  Networks networks_;
  Yardsticks yardsticks_;
  double commit_seconds_;
  std::function<void(const Json&)> publish_;
};

}  // namespace ballast
