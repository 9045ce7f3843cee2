#include "formats/atomic_file.h"

#include <fmt/format.h>

#include <random>

#include "formats/posix_file.h"

namespace ballast {
namespace {

/// Random, because process ids repeat among the hosts that share a folder.
std::filesystem::path unique_sibling(const std::filesystem::path& path) {
  constexpr size_t kLongestStem = 200;  // A whole name may have 255 bytes.
  std::random_device entropy;
  return path.parent_path() / fmt::format("{}.{:08x}{:08x}{}",
                                          path.filename().string().substr(0, kLongestStem), entropy(),
                                          entropy(), kUnfinishedSuffix);
}

}  // namespace

void write_atomically(const std::filesystem::path& path,
                      const std::function<void(const std::filesystem::path& unfinished)>& write) {
  if (path.has_parent_path()) std::filesystem::create_directories(path.parent_path());
  const auto unfinished = unique_sibling(path);
  try {
    write(unfinished);
    rename_durably(unfinished, path);
  } catch (...) {
    std::error_code ignored;
    std::filesystem::remove(unfinished, ignored);
    throw;
  }
}

void write_file(const std::filesystem::path& path, std::string_view bytes) {
  write_atomically(path, [&](const std::filesystem::path& unfinished) {
    PosixFile(unfinished, O_WRONLY | O_CREAT | O_EXCL).write(bytes);
  });
}

}  // namespace ballast
