#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "harness/experiment/settings.h"

namespace ballast {

inline constexpr size_t kMostRows = 10'000;

/// An experiment file and its overrides, before any key has a meaning.
struct Document {
  struct Row {
    std::string name;
    SettingMap settings;
  };

  std::filesystem::path path;
  SettingMap shared;
  std::vector<Row> rows;  ///< The entries of `methods`, in order.

  /// The shared settings beneath the row's own.
  [[nodiscard]] SettingMap settings_of(const Row& row) const;

  /// `key=value`, as if the file said so.
  void apply_override(const std::string& assignment);
};

/// A YAML file of nested settings.
Document read_document(const std::filesystem::path& path);

/// The same for a file or a bundled name, on top of the experiment that it `extends`.
Document read_experiment_document(const std::string& name);

std::string to_yaml(const Document& document);

std::vector<std::string> bundled_experiments();

}  // namespace ballast
