#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "formats/error.h"
#include "formats/limits.h"

namespace ballast {

/// Rows of grey or RGB pixels.
struct Picture {
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;
  std::vector<uint8_t> pixels;
};

inline void check_image_size(int64_t height, int64_t width) {
  if (height < 1 || width < 1) throw InputError("an image of {} by {} pixels is empty", width, height);
  if (height > limits::kImageSide || width > limits::kImageSide || height * width > limits::kImagePixels) {
    throw InputError("an image of {} by {} pixels; the limits are {} a side and {} in all", width, height,
                     limits::kImageSide, limits::kImagePixels);
  }
}

inline bool is_png(std::string_view head) { return head.starts_with("\x89PNG"); }
inline bool is_jpeg(std::string_view head) { return head.starts_with("\xFF\xD8\xFF"); }

/// These give the stored values, as Pillow does: alpha is dropped, and gamma, colour profiles and EXIF
/// orientation are not applied. A cut-off image is an InputError.
Picture decode_png(std::string_view bytes);
Picture decode_jpeg(std::string_view bytes);

std::string encode_png(const uint8_t* pixels, int64_t height, int64_t width, int64_t channels);

}  // namespace ballast
