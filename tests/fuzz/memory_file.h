#pragma once

#include <sys/mman.h>

#include <filesystem>
#include <string>
#include <string_view>

#include "formats/posix_file.h"

namespace ballast {

/// A path that holds `bytes` until the next call, with no disk behind it.
inline std::filesystem::path memory_file(std::string_view bytes) {
  static const auto path = "/proc/self/fd/" + std::to_string(memfd_create("input", 0));
  PosixFile(path, O_WRONLY | O_TRUNC).write(bytes);
  return path;
}

}  // namespace ballast
