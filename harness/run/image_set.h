#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "formats/image_source.h"
#include "harness/store/store.h"

namespace ballast {

/// One side of a comparison, or a row to export.
struct ImageSet {
  std::filesystem::path path;
  std::unique_ptr<ImageSource> images;
  std::function<std::string()> digest;  ///< Changes whenever the images do.
};

/// Whatever `open_images` takes, a run of one row, or RUN:ROW.
ImageSet open_image_set(const std::filesystem::path& path);

/// Its digest, computed the first time that this process asks.
std::string digest_once(const std::filesystem::path& path);

/// In index order. Throws an `InputError` unless the row is finished.
ImageSet open_row(const Store& store, const Json& record);

/// Pictures left in a folder would be scored together with new ones. `extension` is that of a file instead.
void require_empty_folder(const std::filesystem::path& folder, const std::string& extension);
/// As numbered files.
void write_pngs(const std::filesystem::path& folder, ImageSource& images);

/// The classes that the first `count` samples of a sampled row should show; undefined if it has none.
at::Tensor labels_of(const Json& record, int64_t count);

}  // namespace ballast
