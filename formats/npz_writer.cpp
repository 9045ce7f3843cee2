#include <zip.h>

#include <algorithm>
#include <cerrno>
#include <deque>
#include <exception>
#include <functional>
#include <system_error>

#include "formats/atomic_file.h"
#include "formats/element_type.h"
#include "formats/image_source.h"
#include "formats/npy_header.h"

namespace ballast {
namespace {

/// An npy member that libzip pulls piece by piece.
class NpyProducer {
 public:
  /// `next_piece` gives the data in order, and is called until the shape is filled.
  NpyProducer(at::ScalarType type, const std::vector<int64_t>& shape, std::function<at::Tensor()> next_piece)
      : header_(format_npy_header(type, shape)),
        size_(header_.size() + count_elements(shape) * element_bytes(type)),
        next_piece_(std::move(next_piece)),
        unread_(header_) {}
  NpyProducer(const NpyProducer&) = delete;
  NpyProducer& operator=(const NpyProducer&) = delete;

  static zip_int64_t serve(void* self, void* data, zip_uint64_t length, zip_source_cmd_t command) {
    auto& producer = *static_cast<NpyProducer*>(self);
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
      piece_ = next_piece_().detach().cpu().contiguous();
      unread_ = {static_cast<const char*>(piece_.const_data_ptr()), piece_.nbytes()};
    }
    const auto count = unread_.copy(destination, length);
    unread_.remove_prefix(count);
    position_ += count;
    return static_cast<zip_int64_t>(count);
  }

  std::string header_;
  size_t size_;
  std::function<at::Tensor()> next_piece_;
  at::Tensor piece_;
  std::string_view unread_;
  size_t position_ = 0;
};

using Producers = std::map<std::string, NpyProducer>;

/// Members go in as `order` names them, stored, and with a fixed time so that equal arrays give equal bytes.
void write_zip(const std::filesystem::path& path, const std::vector<std::string>& order,
               Producers& producers) {
  constexpr zip_uint16_t kFirstOfJanuary1980 = (1 << 5) | 1;
  int code = 0;
  std::unique_ptr<zip_t, decltype(&zip_discard)> archive(zip_open(path.c_str(), ZIP_CREATE | ZIP_EXCL, &code),
                                                         zip_discard);
  if (!archive) throw std::system_error(errno, std::generic_category(), "cannot write " + path.string());
  const auto check = [&](bool succeeded) {
    if (succeeded) return;
    for (const auto& [name, producer] : producers) {
      if (producer.failure) std::rethrow_exception(producer.failure);
    }
    const int cause = zip_error_code_system(zip_get_error(archive.get()));
    TORCH_CHECK(cause != 0, "cannot write ", path.string(), ": ", zip_strerror(archive.get()));
    throw std::system_error(cause, std::generic_category(), "cannot write " + path.string());
  };

  for (const auto& name : order) {
    auto* source = zip_source_function(archive.get(), NpyProducer::serve, &producers.at(name));
    const auto index = zip_file_add(archive.get(), (name + ".npy").c_str(), source, ZIP_FL_ENC_UTF_8);
    if (index < 0) zip_source_free(source);
    check(index >= 0 && zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0) == 0 &&
          zip_file_set_dostime(archive.get(), index, 0, kFirstOfJanuary1980, 0) == 0);
  }
  check(zip_close(archive.get()) == 0);
  std::ignore = archive.release();  // Closing has freed it.
}

/// The runs of a source, one by one, checked against the first image's shape.
class RunReader {
 public:
  RunReader(ImageSource& images, const std::filesystem::path& destination)
      : images_(images), destination_(destination) {
    if (images.size() == 0) throw InputError("{}: there are no images to write", destination.string());
    runs_.push_back(images.read(0, 1).at(0));
    shape_ = runs_.front().sizes().vec();
    constexpr int64_t kPieceBytes = 1 << 24, kMostImages = 256;
    batch_ = std::clamp<int64_t>(kPieceBytes / runs_.front().numel(), 1, kMostImages);
    shape_[0] = images.size();
  }

  [[nodiscard]] const std::vector<int64_t>& shape() const { return shape_; }

  at::Tensor next() {
    if (runs_.empty()) {
      for (auto& run : images_.read(done_, std::min(batch_, shape_[0] - done_)))
        runs_.push_back(std::move(run));
    }
    auto run = std::move(runs_.at(0));
    runs_.pop_front();
    TORCH_CHECK(run.scalar_type() == at::kByte && run.size(0) <= shape_[0] - done_,
                "a source gave a bad run");
    if (const auto expected = at::IntArrayRef(shape_).slice(1); run.sizes().slice(1) != expected) {
      throw InputError("{}: the images of an npz file share one shape, but image 0 is {} and image {} is {}",
                       destination_.string(), c10::str(expected), done_, c10::str(run.sizes().slice(1)));
    }
    done_ += run.size(0);
    return run;
  }

 private:
  ImageSource& images_;
  const std::filesystem::path& destination_;
  std::deque<at::Tensor> runs_;
  std::vector<int64_t> shape_;
  int64_t batch_;
  int64_t done_ = 0;
};

}  // namespace

void write_npz(const std::filesystem::path& path, ImageSource& images,
               const std::map<std::string, at::Tensor>& extra) {
  RunReader runs(images, path);
  std::vector<std::string> order = {"arr_0"};
  Producers producers;
  producers.try_emplace("arr_0", at::kByte, runs.shape(), [&] { return runs.next(); });
  for (const auto& entry : extra) {
    const auto& array = entry.second;
    order.push_back(entry.first);
    producers.try_emplace(entry.first, array.scalar_type(), array.sizes().vec(), [&array] { return array; });
  }
  write_atomically(path,
                   [&](const std::filesystem::path& unfinished) { write_zip(unfinished, order, producers); });
}

}  // namespace ballast
