#pragma once

#include <mutex>
#include <thread>

#include "harness/common/json.h"
#include "harness/store/store.h"

namespace ballast {

/// Marks a store as in use by rewriting a small file twice a second. A mark that has stopped changing counts
/// for nothing, so a killed job leaves no lock behind, and the file system needs no locks of its own. It only
/// prevents wasted work: the store is safe under two writers.
class Owner {
 public:
  /// Throws an `InputError` if a live job has the store. If another takes it all the same, this job stops.
  explicit Owner(const Store& store);
  ~Owner();

  /// What `status` shows of the running job.
  void publish(const Json& progress);

  /// The mark of the job that is running in `store`, or null. It may watch the mark for a few seconds.
  static Json find(const Store& store);

 private:
  void beat();
  [[nodiscard]] bool is_ours() const;

  std::filesystem::path path_;
  std::mutex mutex_;
  Json mark_;
  std::jthread heart_;
};

}  // namespace ballast
