#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "formats/error.h"

namespace ballast {

/// Runs `action` and puts `name` in front of any InputError. Readers state only the cause, and each public
/// function adds the file's name in this way, once.
template <class Action>
auto naming(const std::filesystem::path& name, const Action& action) {
  try {
    return action();
  } catch (const InputError& error) {
    throw InputError("{}: {}", name.string(), error.what());
  }
}

/// A file, or a member of a zip archive, that is read in pieces.
class ByteStream {
 public:
  virtual ~ByteStream() = default;
  [[nodiscard]] virtual int64_t size() const = 0;

  /// Reads exactly `count` bytes; a range past the end is an InputError. Rising offsets are fastest.
  void read(int64_t offset, int64_t count, void* destination);

  /// The first `count` bytes, or all if there are fewer.
  std::string head(int64_t count);

  /// Everything, up to `limits::kWholeFileBytes`.
  std::string all();

 private:
  virtual void read_within(int64_t offset, int64_t count, char* destination) = 0;
};

/// A path that is missing, unreadable or no regular file is an InputError.
std::unique_ptr<ByteStream> open_file(const std::filesystem::path& path);

/// Bytes, and what keeps them alive.
struct SharedBytes {
  std::string_view bytes;
  std::shared_ptr<const void> owner;
};

/// Maps a file that is not empty. Pages are read when touched, and writing to them leaves the file as it is.
SharedBytes map_file(const std::filesystem::path& path);

/// Enough of a file's start to tell its format.
inline constexpr int64_t kHeadBytes = 256;

/// The error for a file that starts with `head` and is not `expected`. It knows what failed downloads leave.
InputError wrong_format(std::string_view head, std::string_view expected);

/// Text from a file, made short and safe to print.
std::string printable(std::string_view text);

}  // namespace ballast
