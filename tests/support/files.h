#pragma once

#include <gmock/gmock.h>
#include <sys/resource.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <string>

#include "formats/error.h"
#include "tests/support/support.h"

namespace ballast::test {

/// A file that data/make.py wrote.
inline std::filesystem::path data_path(const std::string& name) {
  return source_path("tests/formats/data") / name;
}

/// Writes a file and its folders.
inline std::filesystem::path put(const std::filesystem::path& path, const std::string& bytes) {
  std::filesystem::create_directories(path.parent_path());
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

inline int64_t count_entries(const std::filesystem::path& folder) {
  return std::distance(std::filesystem::directory_iterator(folder), {});
}

/// Matches a message that names `path` and gives `cause`.
inline testing::Matcher<std::string> blames(const std::filesystem::path& path, const std::string& cause) {
  return testing::AllOf(testing::HasSubstr(path.string()), testing::HasSubstr(cause));
}

/// While it lives, no file grows beyond `bytes`.
class FullDisk {
 public:
  explicit FullDisk(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit{bytes, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  FullDisk(const FullDisk&) = delete;
  FullDisk& operator=(const FullDisk&) = delete;
  ~FullDisk() {
    setrlimit(RLIMIT_FSIZE, &before_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  void (*handler_)(int);
  rlimit before_{};
};

}  // namespace ballast::test
