#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "harness/store/shard.h"

namespace ballast {

/// A folder of shards, seen as one array of samples: a row's images, or their activations.
///
/// Shards are never changed or replaced, and are deleted only once a merged file holds their samples. So a
/// kill at any moment loses nothing, and readers need no lock.
class Series {
 public:
  /// Reads the shards' indices, and none of their data. An absent folder is an empty series.
  explicit Series(std::filesystem::path folder);

  [[nodiscard]] bool has(int64_t index) const {
    return index < std::ssize(places_) && places_[index].file >= 0;
  }
  [[nodiscard]] int64_t checksum(int64_t index) const { return places_[index].checksum; }
  /// How many of the indices below `limit` are here, and the first that is not.
  [[nodiscard]] int64_t count_below(int64_t limit) const;
  [[nodiscard]] int64_t first_absent() const;
  [[nodiscard]] Origins origins() const;

  /// Samples that are here, in index order. Throws `Damaged` if a checksum fails.
  Arrays read(int64_t first, int64_t count);

  /// One small array for the samples below `limit` that are here, in index order. It is not verified.
  [[nodiscard]] at::Tensor column(const std::string& name, int64_t limit) const;

  /// Says whether the sample at a position of some arrays is still wanted.
  using Wanted = std::function<bool(const Arrays&, int64_t position)>;

  /// Verifies every sample, and leaves the sound and wanted ones in one file. Damaged files are moved to
  /// `set_aside`, and their names returned. `between` is called often, and may throw.
  std::vector<std::string> consolidate(const std::filesystem::path& set_aside, const Wanted& wanted,
                                       const std::function<void()>& between);

  static size_t file_count(const std::filesystem::path& folder) { return list(folder).size(); }

  /// Merges the smallest shards while there are many, which bounds the file count whatever the rank count.
  static void compact(const std::filesystem::path& folder, const std::function<void()>& between);

 private:
  struct Place {
    int file = -1;
    int64_t position = 0, checksum = 0;
  };
  struct File {
    std::filesystem::path path;
    uintmax_t bytes = 0;
    int64_t samples = 0;
    bool damaged = false;
  };

  explicit Series(std::filesystem::path folder, std::vector<File> files)
      : folder_(std::move(folder)), files_(std::move(files)) {}
  static std::vector<File> list(const std::filesystem::path& folder);
  void scan();
  void note(int file, int64_t position, int64_t index, int64_t checksum);
  void for_each_block(int file, const std::function<void(const Arrays&, int64_t position)>& visit) const;
  void verify(const Wanted& wanted, const std::function<void()>& between);
  void merge(const std::function<void()>& between);

  std::filesystem::path folder_;
  std::vector<File> files_;  ///< The largest first, whose copy of a sample counts.
  std::vector<Place> places_;
};

}  // namespace ballast
