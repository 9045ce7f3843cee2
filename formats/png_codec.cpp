#include <png.h>

#include <csetjmp>
#include <stdexcept>

#include "formats/image_codec.h"

namespace ballast {
namespace {

/// libpng's simplified reader applies gamma and blends alpha, so this uses the full one.
class PngReader {
 public:
  explicit PngReader(std::string_view bytes) : rest_(bytes) {
    if (!info_) throw std::bad_alloc();
    png_set_read_fn(png_, this, supply);
  }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }

  /// libpng reports an error by a jump, so nothing in here may need a destructor.
  void read(Picture& picture) {
    if (setjmp(png_jmpbuf(png_))) throw InputError("a cut-off or damaged PNG image ({})", problem_);
    png_read_info(png_, info_);
    picture.height = png_get_image_height(png_, info_);
    picture.width = png_get_image_width(png_, info_);
    check_image_size(picture.height, picture.width);

    png_set_expand(png_);
    png_set_strip_16(png_);
    png_set_strip_alpha(png_);
    const int passes = png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);
    picture.channels = png_get_channels(png_, info_);
    const auto row_bytes = picture.width * picture.channels;
    picture.pixels.resize(picture.height * row_bytes);
    for (int pass = 0; pass < passes; ++pass) {
      for (int64_t y = 0; y < picture.height; ++y)
        png_read_row(png_, &picture.pixels[y * row_bytes], nullptr);
    }
    png_read_end(png_, nullptr);
  }

 private:
  static void supply(png_structp png, png_bytep destination, size_t count) {
    auto& rest = static_cast<PngReader*>(png_get_io_ptr(png))->rest_;
    if (count > rest.size()) png_error(png, "it ends early");
    rest.remove_prefix(rest.copy(reinterpret_cast<char*>(destination), count));
  }

  [[noreturn]] static void fail(png_structp png, png_const_charp message) {
    static_cast<PngReader*>(png_get_error_ptr(png))->problem_ = message;
    png_longjmp(png, 1);
  }

  std::string_view rest_;
  std::string problem_;
  png_structp png_ =
      png_create_read_struct(PNG_LIBPNG_VER_STRING, this, fail, [](png_structp, png_const_charp) {});
  png_infop info_ = png_create_info_struct(png_);
};

}  // namespace

Picture decode_png(std::string_view bytes) {
  Picture picture;
  PngReader(bytes).read(picture);
  return picture;
}

std::string encode_png(const uint8_t* pixels, int64_t height, int64_t width, int64_t channels) {
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(width),
                  .height = static_cast<png_uint_32>(height),
                  .format = channels == 1 ? PNG_FORMAT_GRAY : PNG_FORMAT_RGB};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string bytes(size, '\0');
  if (png_image_write_to_memory(&image, bytes.data(), &size, 0, pixels, 0, nullptr) == 0) {
    throw std::runtime_error(std::string("cannot encode a PNG image: ") + image.message);
  }
  bytes.resize(size);
  return bytes;
}

}  // namespace ballast
