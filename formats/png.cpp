#include "formats/png.h"

#include "formats/atomic_file.h"
#include "formats/image_codec.h"

namespace ballast {

void write_png(const std::filesystem::path& path, const at::Tensor& image) {
  TORCH_CHECK(
      image.scalar_type() == at::kByte && image.dim() == 3 && (image.size(2) == 1 || image.size(2) == 3),
      "write_png needs uint8 [H, W, 1 or 3], not ", image.scalar_type(), " ", image.sizes());
  const auto pixels = image.cpu().contiguous();
  write_file(path, encode_png(pixels.const_data_ptr<uint8_t>(), image.size(0), image.size(1), image.size(2)));
}

}  // namespace ballast
