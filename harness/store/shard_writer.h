#pragma once

#include <atomic>
#include <exception>
#include <filesystem>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "harness/store/shard.h"

namespace ballast {

/// Collects a rank's finished batches and writes them as shards by the clock, in the background, so that
/// neither the disk nor a stuck device delays the other.
class ShardWriter {
 public:
  /// Keeps the file count of the series in `compacted` low as well. Each has one such writer in a job.
  ShardWriter(std::string origin, double commit_seconds, std::vector<std::filesystem::path> compacted);

  /// Throws if an earlier write has failed.
  void add(const std::filesystem::path& folder, Arrays arrays);
  /// Writes all that is left, or throws.
  void finish();

 private:
  void commit();
  void commit_if_due();
  void compact();

  std::string origin_;
  double commit_seconds_;
  std::vector<std::filesystem::path> compacted_;

  std::mutex mutex_;
  std::map<std::filesystem::path, std::vector<Arrays>> pending_;
  size_t pending_bytes_ = 0;
  std::chrono::steady_clock::time_point oldest_;
  std::exception_ptr failure_;
  std::atomic<bool> finishing_ = false;
  std::jthread committer_, compactor_;
};

}  // namespace ballast
