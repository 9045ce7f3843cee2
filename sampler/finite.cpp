#include "sampler/finite.h"

#include <fmt/format.h>

namespace ballast {

FiniteImages sample_finite(Method& method, const std::function<Method&()>& in_float32, const Batch& batch,
                           const Observer& observe) {
  const auto finite = [](const at::Tensor& images) { return images.isfinite().flatten(1).all(1).cpu(); };
  FiniteImages result{method.sample(batch, observe)};
  const auto good = finite(result.images);
  for (int64_t i = 0; i < batch.size(); ++i) {
    if (good.const_data_ptr<bool>()[i]) continue;
    const auto again = in_float32 ? in_float32().sample(batch.slice(i, i + 1), observe) : at::Tensor();
    if (!again.defined() || !finite(again).item<bool>()) {
      throw Diverged(fmt::format(
          "sample {} is not finite in float32; the scale may be too large, or the weights damaged",
          batch.indices[i].item<int64_t>()));
    }
    result.images[i].copy_(again[0]);
    ++result.redone;
  }
  return result;
}

}  // namespace ballast
