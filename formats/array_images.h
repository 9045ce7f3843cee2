#pragma once

#include <filesystem>
#include <memory>

#include "formats/image_source.h"
#include "formats/zip_archive.h"

namespace ballast {

/// The array kinds of `open_images`. `path` names the source in the errors of later reads.
std::unique_ptr<ImageSource> open_npy_images(const std::filesystem::path& path);
std::unique_ptr<ImageSource> open_idx_images(const std::filesystem::path& path);
std::unique_ptr<ImageSource> open_npz_images(const std::filesystem::path& path, const ZipArchive& archive);

}  // namespace ballast
