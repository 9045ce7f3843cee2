#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "cluster/work_queue.h"
#include "harness/run/job.h"
#include "harness/run/plan.h"
#include "harness/run/workshop.h"
#include "harness/store/series.h"
#include "harness/store/shard_writer.h"

namespace ballast {

/// Makes whatever the store lacks of some rows, on all ranks together. Afterwards each row that has not
/// failed has one verified file of images, and one of activations.
class Sweep {
 public:
  /// `publish` hears the progress on rank 0.
  Sweep(Job& job, const Store& store, Workshop& workshop, double commit_seconds,
        std::function<void(const Json&)> publish = {})
      : job_(job),
        store_(store),
        workshop_(workshop),
        commit_seconds_(commit_seconds),
        publish_(std::move(publish)) {}

  void complete(const std::vector<PlannedRow>& rows);

  /// Why the row could not be sampled; empty if it was.
  [[nodiscard]] std::string failure(const PlannedRow& row) const;

 private:
  using Rows = std::vector<const PlannedRow*>;
  using Work = std::function<void(const PlannedRow&, int64_t unit, ShardWriter&)>;

  [[nodiscard]] Rows distinct(const std::vector<PlannedRow>& rows,
                              std::filesystem::path PlannedRow::* folder) const;
  std::vector<Task> find_missing(const Rows& rows, const std::function<Series(const PlannedRow&)>& inspect);
  Series consolidated(const std::filesystem::path& folder, const Series::Wanted& wanted);
  void distribute(const std::string& verb, const Rows& rows, std::vector<Task> tasks, const Work& work);
  void sample(const PlannedRow& row, int64_t unit, ShardWriter& writer);
  Arrays activations_of(const PlannedRow& row, const at::Tensor& images, const Arrays& stored);

  Job& job_;
  const Store& store_;
  Workshop& workshop_;
  double commit_seconds_;
  std::function<void(const Json&)> publish_;
  std::map<std::string, std::string> failures_;  ///< By row id.
};

}  // namespace ballast
