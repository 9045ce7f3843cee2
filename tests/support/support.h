#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <string>
#include <vector>

#include "formats/checkpoint.h"

namespace ballast::test {

/// A path below the repository's root, and one below tests/data/golden.
std::filesystem::path source_path(const std::string& relative);
std::filesystem::path golden_path(const std::string& relative);

/// The CPU, and the first GPU where there is one, which may be the stand-in. With BALLAST_EXPECT_GPU set, it
/// is an error to have no real one.
std::vector<at::Device> devices();
bool is_standin(at::Device device);

/// ‖result - expected‖ / ‖expected‖ in float64. Infinite if the shapes differ or a value is not a number.
double relative_error(const at::Tensor& result, const at::Tensor& expected);

/// The formula of tests/data/README.md: float32 values in [-1, 1) that depend on the name alone.
at::Tensor pattern(const std::string& name, at::IntArrayRef shape);

/// Inside a property of RapidCheck: any of these integers, both ends included.
int64_t between(int64_t least, int64_t most);

/// The state dict that golden/networks/NETWORK.tsv describes.
StateDict formula_weights(const std::string& network);

/// The message of the `Error` that `action` throws, or "" if it returns.
template <class Error, class Action>
std::string message_of(Action action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

/// An empty folder that is removed with this object.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();
  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

std::string read_text(const std::filesystem::path& path);

}  // namespace ballast::test
