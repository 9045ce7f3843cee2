#include "metrics/extractors/batched.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/zeros.h>
#include <c10/core/GradMode.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "formats/error.h"
#include "metrics/full_precision.h"

namespace ballast {
namespace {

constexpr int64_t kPixelsAtOnce = int64_t{1} << 25;  // Large images make a batch smaller.

}  // namespace

Activations BatchedExtractor::extract(const at::Tensor& images) const {
  if (images.scalar_type() != at::kByte || images.dim() != 4 ||
      (images.size(3) != 1 && images.size(3) != 3) || images.size(1) == 0 || images.size(2) == 0) {
    throw InputError("{} takes bytes of shape [images, height, width, 1 or 3], not {} of shape {}", name(),
                     c10::toString(images.scalar_type()), images.sizes().vec());
  }
  const FullPrecision full_precision;
  const c10::NoGradGuard no_gradients;
  const int64_t count = images.size(0);
  const int64_t batch = std::clamp<int64_t>(kPixelsAtOnce / (images.size(1) * images.size(2)), 1, batch_);
  // With no images, a blank one shows the widths.
  const auto source = count > 0 ? images : at::zeros({1, 1, 1, 1}, at::kByte);

  Activations all;
  for (int64_t first = 0; first < source.size(0); first += batch) {
    const auto some = forward(source.slice(0, first, first + batch).to(device_).permute({0, 3, 1, 2}));
    for (const auto kind : {&Activations::pool, &Activations::spatial, &Activations::logits}) {
      const auto& values = some.*kind;
      if (!values.defined()) continue;
      if (first == 0) all.*kind = at::empty({count, values.size(1)}, values.options().dtype(at::kFloat));
      (all.*kind).slice(0, first, first + batch).copy_(values);
    }
  }
  return all;
}

}  // namespace ballast
