#pragma once

#include <filesystem>
#include <functional>
#include <string_view>

namespace ballast {

/// Ends the name of every file that is still being written.
inline constexpr std::string_view kUnfinishedSuffix = ".unfinished";

/// Has `write` fill a uniquely named sibling of `path`, syncs it and renames it, so that `path` is whole or
/// as it was, whenever the process dies. If `write` throws, the sibling is removed. Missing folders are made.
void write_atomically(const std::filesystem::path& path,
                      const std::function<void(const std::filesystem::path& unfinished)>& write);

/// Writes `bytes` atomically. A full or read-only disk is a `std::system_error` that names the path.
void write_file(const std::filesystem::path& path, std::string_view bytes);

}  // namespace ballast
