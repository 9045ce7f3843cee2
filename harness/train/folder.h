#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "harness/common/json.h"
#include "harness/train/recipe.h"
#include "harness/train/trainer.h"

namespace ballast {

/// A training run's folder, as docs/training.md describes it. state.pt alone decides how a run continues: it
/// holds the run's record too, so that no kill can part the two.
class TrainingFolder {
 public:
  explicit TrainingFolder(std::filesystem::path root) : root_(std::move(root)) {}

  [[nodiscard]] const std::filesystem::path& root() const { return root_; }
  [[nodiscard]] std::filesystem::path weights() const { return root_ / "weights.pt"; }
  [[nodiscard]] std::filesystem::path state() const { return root_ / "state.pt"; }

  /// The record as last saved; null for a new run.
  [[nodiscard]] Json record() const;
  /// Throws an `InputError` that names the differences unless `wanted` may go on from the `saved` record.
  void check_continues(const Json& saved, const Json& wanted) const;
  /// Removes what a killed job was still writing. Final weights that a longer run will replace get another
  /// name.
  void prepare(const Json& saved, int64_t steps) const;

  /// The state, and for people the record and the log.
  void save(const Trainer& trainer, const Json& record) const;
  void write_record(const Json& record) const;

 private:
  std::filesystem::path root_;
};

}  // namespace ballast
