#pragma once

#include <filesystem>

#include "formats/image_source.h"

namespace ballast {

/// A PNG of the first images, ten to a line, so that with ten cyclic classes each column is one class.
/// A `whole` grid has every image, at its own size.
void write_grid(const std::filesystem::path& path, ImageSource& images, bool whole = false);

}  // namespace ballast
