#include "sampler/finite.h"

#include <fmt/format.h>

namespace ballast {

FiniteImages sample_finite(const Sampler& sample, const Sampler& in_float32, const Batch& batch) {
  const auto finite = [](const at::Tensor& images) { return images.isfinite().flatten(1).all(1).cpu(); };
  FiniteImages result{sample(batch)};
  const auto good = finite(result.images);
  for (int64_t i = 0; i < batch.size(); ++i) {
    if (good.const_data_ptr<bool>()[i]) continue;
    const auto index = batch.indices[i].item<int64_t>();
    const auto again = in_float32 ? in_float32(batch.slice(i, i + 1)) : at::Tensor();
    if (!again.defined() || !finite(again).item<bool>()) {
      throw Diverged(fmt::format(
          "sample {} is not finite in float32; the scale may be too large, or the weights damaged", index));
    }
    result.images[i].copy_(again[0]);
    result.redone.push_back(index);
  }
  return result;
}

}  // namespace ballast
