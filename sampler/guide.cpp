#include "sampler/guide.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>

#include "networks/ops/pullback.h"

namespace ballast {

at::Tensor pull_back_scaled(const at::Tensor& output, const at::Tensor& cotangent, const at::Tensor& input) {
  // Leaves a factor of 256 below fp16's largest value, and keeps typical gradients far above its smallest.
  constexpr double kLargest = 256;
  const auto per_sample = [](const at::Tensor& values, const at::Tensor& like) {
    std::vector<int64_t> shape(like.dim(), 1);
    shape[0] = -1;
    return values.view(shape);
  };
  const auto unit = cotangent.flatten(1).abs().amax(1).clamp_min(1e-34) / kLargest;
  return pull_back(output, cotangent / per_sample(unit, cotangent), input) * per_sample(unit, input);
}

Guide classifier_guide(Logits classifier) {
  return [classifier = std::move(classifier)](const at::Tensor& images, const at::Tensor& timesteps,
                                              const at::Tensor& labels) {
    const auto leaf = images.detach().requires_grad_();
    const auto logits = classifier(leaf, timesteps);
    // ∂ log p(y) / ∂ logits is onehot - p. Near certainty, 1 - p(y) survives only as the sum of the others.
    const auto target = at::arange(logits.size(1), labels.options()) == labels.unsqueeze(1);
    const auto others = logits.detach().softmax(1).masked_fill(target, 0);
    return pull_back_scaled(logits, target * others.sum(1, true) - others, leaf);
  };
}

}  // namespace ballast
