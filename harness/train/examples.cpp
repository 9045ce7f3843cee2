#include "harness/train/examples.h"

#include <ATen/ops/empty.h>

#include "formats/crop.h"
#include "formats/luma.h"
#include "formats/parallel.h"
#include "harness/train/chance.h"

namespace ballast {
namespace {

Examples allocate(int64_t count, const AdmConfig& config) {
  const auto images = at::empty({count, config.channels, config.image_size, config.image_size});
  return {images,
          {},
          images.new_zeros(count, at::kLong),
          images.new_zeros(count, at::kLong),
          std::vector<uint64_t>(count)};
}

/// `crop` is uint8 [H, W, C]. A grey one fills every channel.
void store(const at::Tensor& crop, const at::Tensor& image) {
  image.copy_((crop.size(2) > image.size(0) ? luma(crop, 2) : crop).permute({2, 0, 1})).div_(127.5).sub_(1);
}

/// ADM's, which keeps 80% to all of the short side.
at::Tensor random_crop(const at::Tensor& image, int64_t size, const Chance& chance) {
  const int64_t largest = (5 * size + 3) / 4,
                side = size + chance.below(largest - size + 1, Purpose::kCrop, 2);
  return resized_crop(image, side, size, [&](int axis, int64_t surplus) {
    return chance.below(surplus + 1, Purpose::kCrop, axis);
  });
}

}  // namespace

Examples Examples::slice(int64_t first, int64_t count, at::Device device) const {
  const int64_t last = std::min(first + count, size());
  const auto cut = [&](const at::Tensor& all) {
    return all.defined() ? all.slice(0, first, last).to(device) : all;
  };
  return {cut(images),
          cut(noise),
          cut(labels),
          cut(timesteps),
          {dropout_seeds.begin() + first, dropout_seeds.begin() + last}};
}

int64_t ExampleStream::image_at(int64_t visit) {
  const int64_t epoch = visit / data_.size();
  if (std::exchange(epoch_, epoch) != epoch) order_ = shuffled(data_.size(), recipe_.seed, epoch);
  return order_[visit % data_.size()];
}

Examples ExampleStream::draw(int64_t step, int64_t first, int64_t last) {
  const AdmConfig& config = recipe_.network.config;
  std::vector<int64_t> indices;
  for (int64_t position = first; position < last; ++position)
    indices.push_back(image_at(step * recipe_.batch + position));

  Examples examples = allocate(last - first, config);
  if (recipe_.noised) examples.noise = at::empty(examples.images.sizes());
  for_each_index(last - first, [&](int64_t i) {
    const Chance chance{recipe_.seed, step, first + i};
    const auto image = data_.image(indices[i]);
    const auto crop = recipe_.random_crop ? random_crop(image, config.image_size, chance)
                                          : center_crop(image, config.image_size);
    store(recipe_.mirror && chance.happens(0.5, Purpose::kMirror) ? crop.flip(1) : crop, examples.images[i]);
    examples.labels.data_ptr<int64_t>()[i] =
        chance.happens(recipe_.label_dropout, Purpose::kLabel) ? config.labels - 1 : data_.label(indices[i]);
    examples.dropout_seeds[i] = chance.bits(Purpose::kDropout);
    if (!recipe_.noised) return;
    examples.timesteps.data_ptr<int64_t>()[i] = chance.below(recipe_.timesteps, Purpose::kTimestep);
    chance.fill_normal(examples.noise[i], Purpose::kNoise);
  });
  return examples;
}

Examples plain_examples(const Dataset& data, const AdmConfig& config, int64_t first, int64_t last) {
  Examples examples = allocate(last - first, config);
  for_each_index(last - first, [&](int64_t i) {
    store(center_crop(data.image(first + i), config.image_size), examples.images[i]);
    examples.labels.data_ptr<int64_t>()[i] = data.label(first + i);
  });
  return examples;
}

}  // namespace ballast
