#include "formats/zip_writer.h"

#include <zip.h>

#include <cerrno>
#include <deque>
#include <exception>
#include <system_error>

#include "formats/atomic_file.h"

namespace ballast {
namespace {

/// An entry that libzip pulls piece by piece.
class Producer {
 public:
  explicit Producer(const ZipEntry& entry)
      : entry_(entry), size_(entry.head.size() + entry.data_bytes), unread_(entry.head) {}
  Producer(const Producer&) = delete;
  Producer& operator=(const Producer&) = delete;

  static zip_int64_t serve(void* self, void* data, zip_uint64_t length, zip_source_cmd_t command) {
    auto& producer = *static_cast<Producer*>(self);
    try {
      return producer.answer(data, length, command);
    } catch (...) {
      producer.failure = std::current_exception();  // It must not unwind through C.
      return -1;
    }
  }

  std::exception_ptr failure;

 private:
  zip_int64_t answer(void* data, zip_uint64_t length, zip_source_cmd_t command) {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_READABLE;
      case ZIP_SOURCE_STAT:  // The size tells libzip whether the member needs zip64.
        static_cast<zip_stat_t*>(data)->size = size_;
        static_cast<zip_stat_t*>(data)->valid |= ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
      case ZIP_SOURCE_READ:
        return read(static_cast<char*>(data), length);
      case ZIP_SOURCE_ERROR: {
        const zip_error_t error{.zip_err = ZIP_ER_INTERNAL};
        return zip_error_to_data(&error, data, length);
      }
      default:
        return 0;
    }
  }

  zip_int64_t read(char* destination, size_t length) {
    if (unread_.empty() && position_ < size_) {
      piece_ = entry_.next_piece().detach().cpu().contiguous();
      unread_ = {static_cast<const char*>(piece_.const_data_ptr()), piece_.nbytes()};
    }
    const auto count = unread_.copy(destination, length);
    unread_.remove_prefix(count);
    position_ += count;
    return static_cast<zip_int64_t>(count);
  }

  const ZipEntry& entry_;
  size_t size_;
  at::Tensor piece_;
  std::string_view unread_;
  size_t position_ = 0;
};

void write_new(const std::filesystem::path& path, const std::vector<ZipEntry>& entries) {
  std::deque<Producer> producers;
  constexpr zip_uint16_t kFirstOfJanuary1980 = (1 << 5) | 1;
  int code = 0;
  std::unique_ptr<zip_t, decltype(&zip_discard)> archive(zip_open(path.c_str(), ZIP_CREATE | ZIP_EXCL, &code),
                                                         zip_discard);
  if (!archive) throw std::system_error(errno, std::generic_category(), "cannot write " + path.string());
  const auto check = [&](bool succeeded) {
    if (succeeded) return;
    for (const auto& producer : producers) {
      if (producer.failure) std::rethrow_exception(producer.failure);
    }
    const int cause = zip_error_code_system(zip_get_error(archive.get()));
    TORCH_CHECK(cause != 0, "cannot write ", path.string(), ": ", zip_strerror(archive.get()));
    throw std::system_error(cause, std::generic_category(), "cannot write " + path.string());
  };

  for (const auto& entry : entries) {
    auto* source = zip_source_function(archive.get(), Producer::serve, &producers.emplace_back(entry));
    const auto index = zip_file_add(archive.get(), entry.name.c_str(), source, ZIP_FL_ENC_UTF_8);
    if (index < 0) zip_source_free(source);
    check(index >= 0 && zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0) == 0 &&
          zip_file_set_dostime(archive.get(), index, 0, kFirstOfJanuary1980, 0) == 0);
  }
  check(zip_close(archive.get()) == 0);
  std::ignore = archive.release();  // Closing has freed it.
}

}  // namespace

void write_zip(const std::filesystem::path& path, const std::vector<ZipEntry>& entries) {
  write_atomically(path, [&](const std::filesystem::path& unfinished) { write_new(unfinished, entries); });
}

}  // namespace ballast
