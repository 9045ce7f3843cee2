#include "sampler/image_guides.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/avg_pool2d.h>

namespace ballast {

Guide measurement_guide(ImageMap measure) {
  return objective_guide(
      [measure = std::move(measure)](const at::Tensor& images, const Condition& condition) {
        return -(condition.tensors[0] - measure(images)).flatten(1).norm(2, 1);
      });
}

ImageMap masking(const at::Tensor& hole) {
  return [hole](const at::Tensor& images) { return images.masked_fill(hole, 0); };
}

ImageMap shrinking(int64_t factor) {
  return [factor](const at::Tensor& images) { return at::avg_pool2d(images, factor); };
}

Guide style_guide(Perceiver perceive, double content_weight, double style_weight) {
  const Objective objective = [=, perceive = std::move(perceive)](const at::Tensor& images,
                                                                  const Condition& condition) {
    const Perception seen = perceive(images);
    return -(content_weight * perceptual_loss(seen.content, condition.tensors[0]) +
             style_weight * perceptual_loss(seen.style, condition.tensors[1]));
  };
  return [=](const at::Tensor& images, const at::Tensor& timesteps, const Condition& condition) {
    // The losses are means, so a gain of the pixel count keeps each feature's gradient within fp16's range.
    const double gain =
        static_cast<double>(images.size(2) * images.size(3)) / (content_weight + style_weight);
    return objective_guide(objective, gain)(images, timesteps, condition);
  };
}

}  // namespace ballast
