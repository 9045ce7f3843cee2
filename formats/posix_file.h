#pragma once

#include <fcntl.h>

#include <filesystem>
#include <string_view>

namespace ballast {

/// Throws `errno` as a `std::system_error`: "cannot write PATH: No space left on device".
[[noreturn]] void throw_errno(std::string_view verb, const std::filesystem::path& path);

/// An open file descriptor. Every failure is a `std::system_error` that names the path.
class PosixFile {
 public:
  /// `flags` are those of open(2). A new file gets the permissions that the umask allows.
  PosixFile(std::filesystem::path path, int flags);
  PosixFile(const PosixFile&) = delete;
  PosixFile& operator=(const PosixFile&) = delete;
  ~PosixFile();

  [[nodiscard]] int descriptor() const { return descriptor_; }
  [[nodiscard]] int64_t size() const;
  void write(std::string_view bytes) const;
  void sync() const;

 private:
  std::filesystem::path path_;
  int descriptor_;
};

/// Syncs `from`, renames it and syncs the folder, so that `to` survives a power cut.
void rename_durably(const std::filesystem::path& from, const std::filesystem::path& to);

}  // namespace ballast
