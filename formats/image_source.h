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

  /// The class of each image, int64 [size()]; undefined where the source has none.
  virtual at::Tensor labels() { return {}; }

  /// What a person should know of how the source was read, such as a count of skipped files.
  [[nodiscard]] virtual std::vector<std::string> notes() const { return {}; }
};

/// Opens an npz or npy file, or a folder or zip of PNG and JPEG files. An npz of statistics alone has size 0.
std::unique_ptr<ImageSource> open_images(const std::filesystem::path& path);

/// Streams `images`, which share one shape, into an npz as `arr_0`, followed by the `extra` arrays. Atomic.
void write_npz(const std::filesystem::path& path, ImageSource& images,
               const std::map<std::string, at::Tensor>& extra = {});

}  // namespace ballast
