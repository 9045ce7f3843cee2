#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "formats/zip_archive.h"

namespace ballast {

/// The PNG and JPEG files of a folder or zip archive, told by their extensions.
struct ImageList {
  std::vector<std::string> names;          ///< Relative paths, sorted by their bytes.
  std::map<std::string, int64_t> skipped;  ///< Counts by kind, such as "hidden" or ".txt".

  /// "skipped 3 entries: 1 .txt, 2 hidden"
  [[nodiscard]] std::string describe_skipped() const;
};

/// Follows links, and lists a file once however many lead to it.
ImageList list_images(const std::filesystem::path& folder);
ImageList list_images(const ZipArchive& archive);

}  // namespace ballast
