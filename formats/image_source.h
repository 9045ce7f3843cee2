#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace ballast {

/// An ordered set of images that is read in pieces, so that memory never holds all of it.
class ImageSource {
 public:
  virtual ~ImageSource() = default;
  [[nodiscard]] virtual int64_t size() const = 0;

  /// Images [first, first + count) as runs of equal shape, each uint8 [n, H, W, C] with C of 1 or 3.
  /// An array gives one run. Reading in rising order is fastest.
  virtual std::vector<at::Tensor> read(int64_t first, int64_t count) = 0;

  /// Passes over the images from `first` on, if a checksum spans them all and is only checked at the end.
  virtual void check_rest(int64_t /*first*/) {}

  /// The class of each image, int64 [size()]; undefined where the source has none.
  virtual at::Tensor labels() { return {}; }

  /// The relative path of each image, where they are files.
  [[nodiscard]] virtual std::vector<std::string> file_names() const { return {}; }

  /// Whether single images can be read cheaply in any order, and from many threads at once.
  [[nodiscard]] virtual bool has_random_access() const { return false; }

  /// What a person should know of how the source was read, such as a count of skipped files.
  [[nodiscard]] virtual std::vector<std::string> notes() const { return {}; }

 protected:
  /// For `read`: a range outside the set is the caller's mistake.
  void check_range(int64_t first, int64_t count) const;
};

class ImagesInMemory final : public ImageSource {
 public:
  /// uint8 [N, H, W, C]
  explicit ImagesInMemory(at::Tensor images) : images_(std::move(images)) {}
  [[nodiscard]] int64_t size() const override { return images_.size(0); }
  std::vector<at::Tensor> read(int64_t first, int64_t count) override {
    return {images_.narrow(0, first, count)};
  }

 private:
  at::Tensor images_;
};

/// Opens an npz, npy or IDX file, a folder or zip of PNG and JPEG files, or one such file; see
/// docs/inputs.md. An npz of statistics alone has size 0; any other source without images is an InputError.
std::unique_ptr<ImageSource> open_images(const std::filesystem::path& path);

/// A SHA-256 that changes whenever the images at `path` do, for caches: of a file's bytes, or of the bytes
/// of a folder's images in their order. Times, skipped files and the path itself do not count.
std::string digest_of_images(const std::filesystem::path& path);

/// Streams `images`, which share one shape, into an npz as `arr_0`, followed by the `extra` arrays. Atomic.
void write_npz(const std::filesystem::path& path, ImageSource& images,
               const std::map<std::string, at::Tensor>& extra = {});

}  // namespace ballast
