// MNIST's file format.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "formats/npy_array.h"

namespace ballast {

bool is_idx(std::string_view head);
inline bool is_gzip(std::string_view head) { return head.starts_with("\x1f\x8b"); }

/// A plain file is read in pieces. A gzipped one is unpacked into memory.
NpyArray open_idx(const std::filesystem::path& path);

/// The images of a `split`, such as "train" or "t10k", in a folder laid out like MNIST's.
std::optional<std::filesystem::path> find_idx_images(const std::filesystem::path& folder,
                                                     const std::string& split);
/// The file beside `images` that is named as their labels.
std::optional<std::filesystem::path> find_idx_labels(const std::filesystem::path& images);

}  // namespace ballast
