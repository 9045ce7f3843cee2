#include "metrics/statistics.h"

#include <ATen/ops/zeros.h>

#include "formats/error.h"

namespace ballast {
namespace {

constexpr int64_t kRowsAtOnce = 1024;
constexpr int64_t kPanel = 256;

}  // namespace

Statistics statistics_of(const at::Tensor& features) {
  if (features.dim() != 2 || features.size(0) < 2) {
    throw InputError("a covariance needs the activations of at least 2 images, not {}",
                     features.dim() == 2 ? features.size(0) : 0);
  }
  const int64_t count = features.size(0), width = features.size(1);
  const auto options = features.options().dtype(at::kDouble);
  const auto parts = features.split(kRowsAtOnce);

  auto mean = at::zeros({width}, options);
  for (const auto& part : parts) mean.add_(part.sum(0, false, at::kDouble));
  mean.div_(count);

  // The matrix is symmetric, so only its upper triangle is formed, a panel of rows at a time.
  auto scatter = at::zeros({width, width}, options);
  for (const auto& part : parts) {
    const auto centred = part.sub(mean);
    for (int64_t first = 0; first < width; first += kPanel) {
      scatter.slice(0, first, first + kPanel)
          .slice(1, first)
          .addmm_(centred.slice(1, first, first + kPanel).t(), centred.slice(1, first));
    }
  }
  return {mean, scatter.triu().add_(scatter.triu(1).t()).div_(count - 1)};
}

}  // namespace ballast
