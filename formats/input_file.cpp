#include "formats/input_file.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "formats/limits.h"
#include "formats/posix_file.h"

namespace ballast {
namespace {

class FileStream final : public ByteStream {
 public:
  explicit FileStream(const std::filesystem::path& path) : file_(path, O_RDONLY), size_(file_.size()) {}
  [[nodiscard]] int64_t size() const override { return size_; }

 private:
  void read_within(int64_t offset, int64_t count, char* destination) override {
    for (int64_t done = 0; done < count;) {
      const auto got = pread(file_.descriptor(), destination + done, count - done, offset + done);
      if (got == 0) throw InputError("the file shrank while it was read");
      if (got < 0 && errno != EINTR) throw InputError("{}", std::generic_category().message(errno));
      if (got > 0) done += got;
    }
  }

  PosixFile file_;
  int64_t size_;
};

}  // namespace

void ByteStream::read(int64_t offset, int64_t count, void* destination) {
  if (count > size() - offset) {
    throw InputError("cut off: it has {} bytes and needs at least {}", size(), offset + count);
  }
  if (count > 0) read_within(offset, count, static_cast<char*>(destination));
}

std::string ByteStream::head(int64_t count) {
  std::string bytes(std::min(count, size()), '\0');
  read(0, std::ssize(bytes), bytes.data());
  return bytes;
}

std::string ByteStream::all() {
  if (size() > limits::kWholeFileBytes) {
    throw InputError("it has {} bytes; the limit is {}", size(), limits::kWholeFileBytes);
  }
  return head(size());
}

std::unique_ptr<ByteStream> open_file(const std::filesystem::path& path) {
  try {
    const auto status = std::filesystem::status(path);
    if (is_directory(status)) throw InputError("a folder, where a file is needed");
    // Opening a pipe would wait for a writer.
    if (is_other(status)) throw InputError("not a regular file");
    return std::make_unique<FileStream>(path);
  } catch (const std::system_error& error) {
    throw InputError("{}", error.code().message());
  }
}

SharedBytes map_file(const std::filesystem::path& path) {
  const PosixFile file(path, O_RDONLY);
  const auto size = static_cast<size_t>(file.size());
  void* start =
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, file.descriptor(), 0);
  if (start == MAP_FAILED) throw_errno("map", path);
  return {{static_cast<const char*>(start), size},
          std::shared_ptr<void>(start, [size](void* mapping) { munmap(mapping, size); })};
}

InputError wrong_format(std::string_view head, std::string_view expected) {
  if (head.empty()) return InputError("the file is empty");
  if (head.starts_with("version https://git-lfs")) {
    return InputError("a Git LFS pointer, not {}; fetch the contents with `git lfs pull`", expected);
  }
  const auto text_start = head.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
  if (text_start != std::string_view::npos && head[text_start] == '<') {
    return InputError("an HTML or XML page, not {}; its download probably failed", expected);
  }
  return InputError("not {}: it starts with \"{}\"", expected, printable(head.substr(0, 16)));
}

std::string printable(std::string_view text) {
  constexpr size_t kLongest = 120;
  std::string result;
  for (const unsigned char letter : text.substr(0, kLongest)) {
    if (letter >= ' ' && letter <= '~') {
      result += static_cast<char>(letter);
    } else {
      result += fmt::format("\\x{:02x}", letter);
    }
  }
  return text.size() > kLongest ? result + "..." : result;
}

}  // namespace ballast
