#include "formats/crop.h"

#include <ATen/ops/empty.h>
#include <c10/core/InferenceMode.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "formats/image_codec.h"
#include "formats/parallel.h"

namespace ballast {
namespace {

struct Filter {
  double support;
  double (*weight)(double distance);
};

double box_weight(double x) { return x > -0.5 && x <= 0.5 ? 1 : 0; }

/// Keys's cubic with a = -0.5.
double cubic_weight(double x) {
  x = std::abs(x);
  if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
  return x < 2 ? (((x - 5) * x + 8) * x - 4) * -0.5 : 0;
}

constexpr Filter kBox{0.5, box_weight}, kBicubic{2, cubic_weight};

/// Pillow's fixed point. ATen's resizing has fewer bits and no box filter, so it gives other bytes.
constexpr int kFractionBits = 22;

/// The input pixels that make one output pixel.
struct Taps {
  int64_t first;
  std::vector<int32_t> weights;
};

Taps taps_for(int64_t output, int64_t from, int64_t to, const Filter& filter) {
  const double scale = static_cast<double>(from) / static_cast<double>(to), widening = std::max(scale, 1.0);
  const double centre = (static_cast<double>(output) + 0.5) * scale, reach = filter.support * widening;
  const auto nearest = [from](double edge) { return std::clamp<int64_t>(std::llround(edge), 0, from); };
  Taps taps{nearest(centre - reach)};
  std::vector<double> weights;
  double total = 0;
  for (auto input = taps.first; input < nearest(centre + reach); ++input) {
    total +=
        weights.emplace_back(filter.weight((static_cast<double>(input) - centre + 0.5) * (1 / widening)));
  }
  for (const double weight : weights) {
    taps.weights.push_back(static_cast<int32_t>(std::lround(weight / total * (1 << kFractionBits))));
  }
  return taps;
}

/// Makes one output for each of `all_taps`. Inputs and outputs are runs of `size` bytes: pixels, or whole
/// rows. `kSize` is that size where it is known, which unrolls a pixel's loops.
template <int64_t kSize>
void blend_line(const uint8_t* input, const std::vector<Taps>& all_taps, int64_t size,
                uint8_t* __restrict output) {
  constexpr int64_t kPiece = kSize > 0 ? kSize : 256;
  if (kSize > 0) size = kSize;
  for (const auto& [first, weights] : all_taps) {
    const uint8_t* runs = input + first * size;
    if (weights.size() == 2 && weights[0] == weights[1]) {
      // Nearly all of halving.
#pragma omp simd if (kSize == 0)
      for (int64_t j = 0; j < size; ++j)
        output[j] = static_cast<uint8_t>((runs[j] + runs[size + j] + 1) >> 1);
    } else {
      for (int64_t done = 0; done < size; done += kPiece) {
        const int64_t count = std::min(kPiece, size - done);
        std::array<int32_t, kPiece> sums{};
        for (const uint8_t* run = runs + done; const int32_t weight : weights) {
#pragma omp simd if (kSize == 0)
          for (int64_t j = 0; j < count; ++j) sums[j] += run[j] * weight;
          run += size;
        }
        for (int64_t j = 0; j < count; ++j)
          output[done + j] = std::clamp((sums[j] + (1 << (kFractionBits - 1))) >> kFractionBits, 0, 255);
      }
    }
    output += size;
  }
}

/// Resizes one axis of a contiguous image to `length`, computing only `kept` pixels from `first` on.
at::Tensor resize_axis(const at::Tensor& image, int axis, int64_t length, int64_t first, int64_t kept,
                       const Filter& filter) {
  if (length == image.size(axis)) return image.narrow(axis, first, kept).contiguous();
  auto shape = image.sizes().vec();
  const int64_t from = shape[axis], outer = axis == 0 ? 1 : shape[0], inner = image.numel() / from / outer;
  std::vector<Taps> all_taps;
  all_taps.reserve(kept);
  for (int64_t i = 0; i < kept; ++i) all_taps.push_back(taps_for(first + i, from, length, filter));

  shape[axis] = kept;
  auto result = at::empty(shape, at::kByte);
  const auto* input = image.const_data_ptr<uint8_t>();
  auto* output = result.data_ptr<uint8_t>();
  const auto blend = inner == 1 ? blend_line<1> : inner == 3 ? blend_line<3> : blend_line<0>;
  for (int64_t line = 0; line < outer; ++line)
    blend(input + line * from * inner, all_taps, inner, output + line * kept * inner);
  return result;
}

class CroppedImages final : public ImageSource {
 public:
  CroppedImages(std::unique_ptr<ImageSource> images, int64_t side)
      : images_(std::move(images)), side_(side) {}
  [[nodiscard]] int64_t size() const override { return images_->size(); }
  at::Tensor labels() override { return images_->labels(); }
  [[nodiscard]] std::vector<std::string> notes() const override { return images_->notes(); }

  std::vector<at::Tensor> read(int64_t first, int64_t count) override {
    check_range(first, count);
    if (count == 0) return {};
    const auto crops = at::empty({count, side_, side_, 3}, at::kByte);
    // Photographs are far larger than their crops, so only a few for each thread are held at a time.
    const int64_t step = int64_t{8} * at::get_num_threads();
    for (int64_t done = 0; done < count; done += step) {
      std::vector<at::Tensor> originals;
      for (const auto& run : images_->read(first + done, std::min(step, count - done))) {
        for (int64_t i = 0; i < run.size(0); ++i) originals.push_back(run[i]);
      }
      const bool inference = crops.is_inference();  // The caller's mode does not reach the other threads.
      for_each_index(std::ssize(originals), [&](int64_t i) {
        const c10::InferenceMode mode(inference);
        crops[done + i].copy_(center_crop(originals[i], side_));
      });
    }
    return {crops};
  }

  void check_rest(int64_t first) override { images_->check_rest(first); }

 private:
  std::unique_ptr<ImageSource> images_;
  int64_t side_;
};

}  // namespace

at::Tensor center_crop(const at::Tensor& image, int64_t size) {
  return resized_crop(image, size, size, [](int, int64_t surplus) { return surplus / 2; });
}

at::Tensor resized_crop(const at::Tensor& image, int64_t side, int64_t size,
                        const std::function<int64_t(int axis, int64_t surplus)>& offset) {
  TORCH_CHECK(image.scalar_type() == at::kByte && image.dim() == 3 && image.numel() > 0,
              "a crop needs uint8 [H, W, C], not ", image.scalar_type(), " ", image.sizes());
  check_image_size(size, size);
  auto result = image.cpu().contiguous();
  const auto short_side = [&] { return std::min(result.size(0), result.size(1)); };
  // Each pass rounds to bytes, so the order counts: width first.
  while (short_side() >= 2 * side) {
    for (const int axis : {1, 0}) {
      const auto half = result.size(axis) / 2;
      result = resize_axis(result, axis, half, 0, half, kBox);
    }
  }
  const double scale = static_cast<double>(side) / static_cast<double>(short_side());
  for (const int axis : {1, 0}) {
    const auto length = std::llrint(static_cast<double>(result.size(axis)) * scale);  // Half to even.
    result = resize_axis(result, axis, length, offset(axis, length - size), size, kBicubic);
  }
  return result;
}

std::unique_ptr<ImageSource> center_cropped(std::unique_ptr<ImageSource> images, int64_t size) {
  check_image_size(size, size);
  return std::make_unique<CroppedImages>(std::move(images), size);
}

}  // namespace ballast
