#include "sampler/method.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/zeros.h>

#include "networks/ops/features.h"
#include "sampler/noise.h"

namespace ballast {

Batch make_batch(int64_t first, int64_t count, Labelling labelling, uint64_t seed) {
  Batch batch{at::arange(first, first + count, at::kLong), at::zeros(count, at::kLong)};
  auto* labels = batch.labels.data_ptr<int64_t>();
  for (int64_t i = 0; i < count && labelling.classes > 0; ++i) {
    const auto index = static_cast<uint32_t>(first + i);
    labels[i] = (labelling.random ? philox({{0, 0, index, 1}}, seed).w[0] : index) % labelling.classes;
  }
  return batch;
}

at::Tensor to_bytes(const at::Tensor& images, bool round) {
  const auto levels = round ? images.mul(127.5).add(128) : images.add(1).mul(127.5);
  return channels_last(levels).clamp(0, 255).to(at::kByte).contiguous();
}

at::Tensor from_bytes(const at::Tensor& bytes) {
  return channels_first(bytes).div(127.5).sub(1).contiguous();
}

}  // namespace ballast
