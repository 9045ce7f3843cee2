// One side of a comparison, from a run or from a baseline file.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "harness/common/json.h"
#include "harness/gate/drift.h"
#include "metrics/score.h"

namespace ballast {

/// A prime, so that a group does not fall in step with cyclic labels.
inline constexpr int64_t kInfluenceGroups = 499;

/// What a comparison needs of a row. Its size does not grow with the sample count.
struct Snapshot {
  Json record;  ///< Its "measures" are null if it has none, and absent if a baseline file does not say.
  std::vector<Estimate> estimates;  ///< Empty unless the row is scored.
  Fingerprints images;

  [[nodiscard]] std::string name() const { return record.at("name"); }
};

struct Side {
  std::vector<Snapshot> rows;
  bool one_row_named = false;  ///< It was given as RUN:ROW.
};

/// Takes a run, RUN:ROW or a baseline file.
Side read_side(const std::filesystem::path& path);

/// Applies --only, whose names may be from any of the sides.
void keep_chosen_rows(const std::vector<Side*>& sides, const std::vector<std::string>& only);

/// The chosen rows, to be kept for good, without those that cannot be sampled. Throws an `InputError` if one
/// is partial or has failed.
std::vector<Snapshot> finished_rows(Side side, const std::vector<std::string>& only);

/// Adds the influences up into at most `kInfluenceGroups`. Samples are independent, so the groups' squares
/// estimate the same variances, paired ones included.
at::Tensor group_influence(const at::Tensor& influence);

/// Why a record has no figures, such as "has failed: ...", or "" if it has them.
std::string why_unscored(const Json& record);

}  // namespace ballast
