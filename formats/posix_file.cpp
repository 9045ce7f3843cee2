#include "formats/posix_file.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <string>
#include <system_error>

namespace ballast {

void throw_errno(std::string_view verb, const std::filesystem::path& path) {
  const int code = errno;
  throw std::system_error(code, std::generic_category(), "cannot " + std::string(verb) + " " + path.string());
}

PosixFile::PosixFile(std::filesystem::path path, int flags)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), flags | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) throw_errno((flags & O_CREAT) != 0 ? "write" : "open", path_);
}

PosixFile::~PosixFile() { close(descriptor_); }

int64_t PosixFile::size() const {
  struct stat status{};
  if (fstat(descriptor_, &status) != 0) throw_errno("read", path_);
  return status.st_size;
}

void PosixFile::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const auto written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) throw_errno("write", path_);
    if (written > 0) bytes.remove_prefix(written);
  }
}

void PosixFile::sync() const {
  // EINVAL: the file system has no such operation, as some network ones have none for folders.
  if (fsync(descriptor_) != 0 && errno != EINVAL) throw_errno("write", path_);
}

void rename_durably(const std::filesystem::path& from, const std::filesystem::path& to) {
  PosixFile(from, O_RDONLY).sync();
  if (std::rename(from.c_str(), to.c_str()) != 0) throw_errno("write", to);
  PosixFile(std::filesystem::absolute(to).parent_path(), O_RDONLY).sync();
}

}  // namespace ballast
