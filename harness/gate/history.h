// Results by commit, as a file with a line of JSON for each row of each recorded run.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "harness/common/json.h"

namespace ballast {

struct Entry {
  struct Figure {
    double value = 0, low = 0, high = 0;  ///< The bounds are NaN where there is no interval.
  };

  std::string commit, row;
  bool dirty = false;
  std::string time;      ///< The commit's if that is known, and else the run's.
  std::string id;        ///< Of the row's settings.
  std::string protocol;  ///< In words, with a hash of all that must agree.
  std::string seed;
  int64_t samples = 0;
  std::map<std::string, Figure> metrics;
  Json line;

  /// The start of the commit, marked if the tree was dirty.
  [[nodiscard]] std::string label() const;
};

/// In the order of their times, so that older commits can be filled in later.
std::vector<Entry> read_history(const std::filesystem::path& path);

/// Appends the scored `records` that are not there yet, and returns how many. An empty `commit` is the user's
/// own, or Ballast's for a run made outside any repository.
size_t extend_history(const std::filesystem::path& path, const std::vector<Json>& records,
                      const std::string& commit);

/// The entries of one row under one protocol, in order.
using Track = std::vector<Entry>;
std::vector<Track> tracks_of(const std::vector<Entry>& entries);

}  // namespace ballast
