#include "formats/pixel_values.h"

#include <algorithm>
#include <cmath>

#include "formats/element_type.h"

namespace ballast {
namespace {

/// The least and the greatest value. All of them count, so that no rank reads its share in another way.
std::pair<double, double> extremes(NpyArray& array) {
  constexpr int64_t kPiece = 1 << 20;
  const auto count = count_elements(array.header().shape);
  double low = HUGE_VAL, high = -HUGE_VAL;
  for (int64_t first = 0; first < count; first += kPiece) {
    const auto piece = array.read_flat(first, std::min(kPiece, count - first)).to(at::kFloat);
    const auto least = piece.min().item<double>();
    if (std::isnan(least)) throw InputError("it holds NaN values");
    low = std::min(low, least);
    high = std::max(high, piece.max().item<double>());
  }
  return {low, high};
}

}  // namespace

PixelValues PixelValues::of(NpyArray& array) {
  const auto type = array.header().type;
  if (type == at::kByte) return {};
  if (type == at::kBool) return {0, 1};
  const auto [low, high] = extremes(array);
  if (!at::isFloatingType(type)) {
    if (low >= 0 && high <= 255) return {};
    throw InputError("{} with values from {} to {}; integer pixels must lie in [0, 255]",
                     array.header().describe(), low, high);
  }

  // An excess that rounds away is harmless. A larger one is the overshoot of samples that were not clamped,
  // and must not pass for the next wider range, so that range has to be used in earnest.
  const auto within = [low = low, high = high](double black, double white) {
    const double slack = (white - black) / 255 / 2;
    return low >= black - slack && high <= white + slack;
  };
  if (within(0, 1)) return {0, 1};
  if (within(-1, 1) && low <= -0.25) return {-1, 1};
  if (within(0, 255) && high >= 16) return {0, 255};
  throw InputError(
      "{} with values from {:.6g} to {:.6g}, which is not clearly [0, 1], [-1, 1] or [0, 255]; clamp the "
      "images, "
      "or save them as uint8",
      array.header().describe(), low, high);
}

at::Tensor PixelValues::to_bytes(const at::Tensor& values) const {
  if (values.scalar_type() == at::kByte) return values;
  return values.to(at::kFloat).sub(black).mul_(255 / (white - black)).round_().clamp_(0, 255).to(at::kByte);
}

}  // namespace ballast
