#include "harness/store/shard_writer.h"

#include <algorithm>
#include <ranges>

#include "cluster/stop.h"
#include "harness/common/ticker.h"
#include "harness/store/series.h"

namespace ballast {
namespace {

constexpr size_t kMostPendingBytes = size_t{256} << 20;

}  // namespace

ShardWriter::ShardWriter(std::string origin, double commit_seconds,
                         std::vector<std::filesystem::path> compacted)
    : origin_(std::move(origin)),
      commit_seconds_(commit_seconds),
      compacted_(std::move(compacted)),
      committer_(every(std::clamp(commit_seconds, 0.005, 0.25), [this] { commit_if_due(); })),
      compactor_(every(std::max(commit_seconds / 4, 0.05), [this] { compact(); })) {}

void ShardWriter::add(const std::filesystem::path& folder, Arrays arrays) {
  // A disk that is slower than the sampler holds it back, rather than fill the memory.
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(50))) {
    const std::scoped_lock lock(mutex_);
    if (failure_) std::rethrow_exception(failure_);
    if (pending_bytes_ > 2 * kMostPendingBytes) continue;
    if (pending_.empty()) oldest_ = std::chrono::steady_clock::now();
    for (const auto& [name, values] : arrays) pending_bytes_ += values.nbytes();
    pending_[folder].push_back(std::move(arrays));
    return;
  }
}

void ShardWriter::commit() {
  std::unique_lock lock(mutex_);
  const auto taken = std::exchange(pending_, {});
  pending_bytes_ = 0;
  lock.unlock();
  // Backwards by name: an image is marked as redone before it is stored, and stored before its activations,
  // which can be made again from it.
  for (const auto& [folder, batches] : taken | std::views::reverse)
    write_shard(folder, concatenate(batches), origin_);
}

void ShardWriter::commit_if_due() try {
  std::unique_lock lock(mutex_);
  const bool old =
      std::chrono::steady_clock::now() - oldest_ >= std::chrono::duration<double>(commit_seconds_);
  const bool due = old || pending_bytes_ > kMostPendingBytes || stop_requested();
  if (pending_.empty() || !due) return;
  lock.unlock();
  commit();
} catch (...) {
  const std::scoped_lock lock(mutex_);
  failure_ = std::current_exception();
  request_stop();
}

void ShardWriter::compact() try {
  for (const auto& folder : compacted_) {
    Series::compact(folder, [this] {
      if (finishing_) throw Stopped();
    });
  }
} catch (...) {  // NOLINT(bugprone-empty-catch)
  // It only saves files. A lasting cause, such as a full disk, fails the next commit too.
}

void ShardWriter::finish() {
  finishing_ = true;
  committer_ = {};
  compactor_ = {};
  if (failure_) std::rethrow_exception(failure_);
  commit();
}

}  // namespace ballast
