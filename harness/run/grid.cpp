#include "harness/run/grid.h"

#include <ATen/ops/full.h>

#include <algorithm>

#include "formats/crop.h"
#include "formats/png.h"

namespace ballast {

void write_grid(const std::filesystem::path& path, ImageSource& images, bool whole) {
  constexpr int64_t kAcross = 10, kGap = 2, kLargestSide = 256;
  if (images.size() == 0) return;
  const auto first = images.read(0, 1)[0];
  const int64_t side = std::min({first.size(1), first.size(2), whole ? first.size(1) : kLargestSide}),
                pitch = side + kGap;
  const int64_t count = whole ? images.size() : std::min(images.size(), kAcross * (side > 64 ? 4 : 10));
  const auto grid =
      at::full({(count + kAcross - 1) / kAcross * pitch - kGap, std::min(count, kAcross) * pitch - kGap, 3},
               255, at::kByte);
  int64_t cell = 0;
  for (const auto& run : images.read(0, count)) {
    for (const auto& image : run.unbind()) {
      grid.narrow(0, cell / kAcross * pitch, side)
          .narrow(1, cell % kAcross * pitch, side)
          .copy_(center_crop(image, side));
      ++cell;
    }
  }
  write_png(path, grid);
}

}  // namespace ballast
