// The published files that Ballast knows by name, and where they are kept.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "harness/experiment/settings.h"
#include "networks/script.h"

namespace ballast {

struct Download {
  std::string url;
  std::filesystem::path path;
  std::string sha256;  ///< Empty where none is published.
};

/// A file or folder that a job reads.
struct InputFile {
  std::filesystem::path path;
  std::string origin;               ///< Where it was asked for.
  std::string name;                 ///< In the catalog, if it is there.
  std::vector<Download> downloads;  ///< What it is made of, if it is published.

  [[nodiscard]] bool is_present() const;
  /// What is missing, and how to get it.
  [[nodiscard]] std::string describe_absence() const;
};

/// BALLAST_CACHE, or `ballast` in the XDG cache.
std::filesystem::path cache_folder();

/// Where the bundled experiments are.
std::filesystem::path bundled_folder();

/// A preset's weights, an extractor's weights or a reference batch. Copies in the torch and Hugging Face
/// caches are used in place.
std::optional<InputFile> find_in_catalog(const std::string& name);
std::vector<std::string> catalog_names();

/// A reference batch by name, or else the file at `path`.
InputFile find_images(const std::string& typed, const std::filesystem::path& path, const std::string& origin);

/// The same for a setting. Its path is empty if it is not set, or is "none".
InputFile read_images(Settings& settings, const std::string& key);

struct ExtractorSettings {
  std::string kind;  ///< As `load_extractor` takes it.
  InputFile weights;
  ScriptInput input;
};

std::vector<std::string> extractor_choices();
/// `name` is one of `extractor_choices`. Without `weights`, it takes the published ones.
ExtractorSettings find_extractor(const std::string& name, const std::optional<std::filesystem::path>& weights,
                                 const std::string& origin);

/// Throws an `InputError` that describes every file that is absent.
void require_present(const std::vector<InputFile>& files);

}  // namespace ballast
