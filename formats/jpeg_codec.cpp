#include <array>
#include <csetjmp>
#include <cstdio>

// These need <cstdio> before them, and the second needs the first.
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "formats/image_codec.h"

namespace ballast {
namespace {

class JpegReader {
 public:
  JpegReader() {
    jpeg_.err = jpeg_std_error(&errors_);
    jpeg_.client_data = this;
    errors_.error_exit = fail;
    errors_.emit_message = warn;
  }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&jpeg_); }

  /// Gives grey, RGB or CMYK. libjpeg reports an error by a jump, so nothing in here may need a destructor.
  void read(std::string_view bytes, Picture& picture) {
    if (setjmp(on_error_))
      throw InputError("a cut-off, damaged or unsupported JPEG image ({})", problem_.data());
    jpeg_create_decompress(&jpeg_);
    jpeg_mem_src(&jpeg_, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
    jpeg_read_header(&jpeg_, TRUE);
    check_image_size(jpeg_.image_height, jpeg_.image_width);
    if (jpeg_.out_color_space == JCS_UNKNOWN) throw InputError("a JPEG image that is not grey, RGB or CMYK");

    jpeg_start_decompress(&jpeg_);
    picture.height = jpeg_.output_height;
    picture.width = jpeg_.output_width;
    picture.channels = jpeg_.output_components;
    picture.pixels.resize(picture.height * picture.width * picture.channels);
    while (jpeg_.output_scanline < jpeg_.output_height) {
      JSAMPROW row = &picture.pixels[jpeg_.output_scanline * picture.width * picture.channels];
      jpeg_read_scanlines(&jpeg_, &row, 1);
    }
  }

 private:
  [[noreturn]] static void fail(j_common_ptr jpeg) {
    auto& reader = *static_cast<JpegReader*>(jpeg->client_data);
    jpeg->err->format_message(jpeg, reader.problem_.data());
    std::longjmp(reader.on_error_, 1);
  }

  /// libjpeg would paint missing data grey. Its other warnings are common in real data sets, and harmless.
  static void warn(j_common_ptr jpeg, int /*level*/) {
    if (jpeg->err->msg_code == JWRN_JPEG_EOF || jpeg->err->msg_code == JWRN_HIT_MARKER) fail(jpeg);
  }

  jpeg_decompress_struct jpeg_{};
  jpeg_error_mgr errors_{};
  std::jmp_buf on_error_{};
  std::array<char, JMSG_LENGTH_MAX> problem_{};
};

/// JPEG files store inks inverted, as the share of light that each lets through.
void cmyk_to_rgb(Picture& picture) {
  auto& pixels = picture.pixels;
  const auto count = picture.height * picture.width;
  for (int64_t i = 0; i < count; ++i) {
    const int light = pixels[4 * i + 3];
    for (int c = 0; c < 3; ++c) pixels[3 * i + c] = (pixels[4 * i + c] * light + 127) / 255;
  }
  picture.channels = 3;
  pixels.resize(3 * count);
}

}  // namespace

Picture decode_jpeg(std::string_view bytes) {
  Picture picture;
  JpegReader().read(bytes, picture);
  if (picture.channels == 4) cmyk_to_rgb(picture);
  return picture;
}

}  // namespace ballast
