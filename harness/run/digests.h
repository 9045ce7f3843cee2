#pragma once

#include <filesystem>
#include <string>

namespace ballast {

/// A file's size and time of writing, which are alike on every host that mounts it.
std::string file_stamp(const std::filesystem::path& path);

/// The SHA-256 of a file, remembered in the cache folder for as long as the file stays as it is.
std::string cached_digest(const std::filesystem::path& path);

/// Where the activations of the images with this digest are cached, for an `extractor_key`.
std::filesystem::path activations_cache(const std::string& digest, const std::string& extractor);

}  // namespace ballast
