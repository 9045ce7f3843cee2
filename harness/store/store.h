#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "harness/common/json.h"
#include "metrics/score.h"

namespace ballast {

/// A run's folder, as docs/store.md describes it.
class Store {
 public:
  explicit Store(std::filesystem::path root) : root_(std::move(root)) {}
  /// Throws an `InputError` unless something has run there.
  static Store open(const std::filesystem::path& root);
  /// The run that RUN or RUN:ROW names, and the row's name or "".
  static std::optional<std::pair<Store, std::string>> find_row(const std::filesystem::path& path);
  [[nodiscard]] bool exists() const { return std::filesystem::exists(index_path()); }

  [[nodiscard]] const std::filesystem::path& root() const { return root_; }
  [[nodiscard]] std::filesystem::path row_folder(const std::string& id) const { return root_ / "rows" / id; }
  [[nodiscard]] std::filesystem::path images(const std::string& id) const {
    return row_folder(id) / "images";
  }
  /// The series that lists the samples which overflowed, and were made in float32.
  [[nodiscard]] std::filesystem::path redone(const std::string& id) const {
    return row_folder(id) / "redone";
  }
  [[nodiscard]] std::filesystem::path activations(const Json& record) const;
  /// The run that holds the trials of tuning.
  [[nodiscard]] Store tuning() const { return Store(root_ / "tuning"); }
  [[nodiscard]] std::filesystem::path set_aside() const { return root_ / "set-aside"; }
  [[nodiscard]] std::filesystem::path grid(const std::string& row_name) const;
  [[nodiscard]] std::filesystem::path owner_path() const { return root_ / "running.json"; }

  /// Each row name's record, as last run.
  [[nodiscard]] Json records() const;
  /// With an empty name, the only one. Throws an `InputError` that lists the names.
  [[nodiscard]] Json record(const std::string& name) const;
  /// Replaces the records of the same names, and adds the others.
  void update_records(const Json& records) const;

  /// What a row's samples have in common: settings, batch and code. Null for a new row.
  [[nodiscard]] Json row_facts(const std::string& id) const;
  void write_row_facts(const std::string& id, const Json& facts) const;
  void set_row_aside(const std::string& id) const;

  /// Adds the scores to `record`, and writes both beside the row's samples.
  void write_result(Json& record, const Scores& scores) const;

  /// The estimates of a scored row, with their influence values.
  [[nodiscard]] std::vector<Estimate> read_result(const Json& record) const;

  /// Removes what a killed job was still writing.
  void remove_unfinished_files() const;

 private:
  [[nodiscard]] std::filesystem::path index_path() const { return root_ / "run.json"; }
  std::filesystem::path root_;
};

/// A row's settings in the form in which rows are compared. Whether they name `deterministic` depends on the
/// row's age, so here they name it only if it is false.
Json comparable_settings(const Json& record);

/// Adds "metrics" and "notes" to a row's record.
void add_scores(Json& record, const Scores& scores);

}  // namespace ballast
