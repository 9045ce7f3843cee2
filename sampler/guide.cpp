#include "sampler/guide.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/full_like.h>
#include <ATen/ops/stack.h>

#include <cmath>

#include "networks/ops/pullback.h"

namespace ballast {
namespace {

/// In float64, where a confident prediction's entropy and gradient are still numbers that divide.
at::Tensor over_entropy(const at::Tensor& logits) {
  const auto log_p = logits.to(at::kDouble).log_softmax(1);
  return std::log(logits.size(1)) / (-log_p.exp() * log_p).sum(1, true).clamp_min(1e-300);
}

}  // namespace

at::Tensor pull_back_scaled(const at::Tensor& output, const at::Tensor& cotangent, const at::Tensor& input) {
  // Leaves a factor of 256 below fp16's largest value, and keeps typical gradients far above its smallest.
  constexpr double kLargest = 256;
  const auto unit = cotangent.flatten(1).abs().amax(1, true).clamp_min(1e-34) / kLargest;
  return pull_back(output, (cotangent.flatten(1) / unit).view_as(cotangent), input) * per_sample(unit);
}

Guide classifier_guide(Logits classifier, bool by_entropy) {
  return [classifier = std::move(classifier), by_entropy](
             const at::Tensor& images, const at::Tensor& timesteps, const Condition& condition) -> Appraisal {
    const auto leaf = images.detach().requires_grad_(), labels = condition.labels.unsqueeze(1);
    const auto logits = classifier(leaf, timesteps), fixed = logits.detach();
    // ∂ log p(y) / ∂ logits is onehot - p. Near certainty, 1 - p(y) survives only as the sum of the others.
    const auto target = at::arange(logits.size(1), labels.options()) == labels;
    const auto others = fixed.softmax(1, by_entropy ? at::kDouble : at::kFloat).masked_fill(target, 0);
    auto cotangent = target * others.sum(1, true) - others;
    if (by_entropy) cotangent = (cotangent * over_entropy(fixed)).to(at::kFloat);
    return {fixed.log_softmax(1).gather(1, labels).squeeze(1), pull_back_scaled(logits, cotangent, leaf)};
  };
}

Guide objective_guide(Objective objective, double gain) {
  return [objective = std::move(objective), gain](const at::Tensor& images, const at::Tensor&,
                                                  const Condition& condition) -> Appraisal {
    const auto leaf = images.detach().requires_grad_();
    const auto value = objective(leaf, condition);
    return {value.detach(), pull_back(value, at::full_like(value, gain), leaf) / gain};
  };
}

Guide weighted_sum(std::vector<GuideTerm> terms) {
  if (terms.size() == 1 && terms[0].weight == 1) return terms[0].guide;
  return [terms = std::move(terms)](const at::Tensor& images, const at::Tensor& timesteps,
                                    const Condition& condition) {
    Appraisal sum{images.new_zeros({1}), images.new_zeros({1})};
    size_t first = 0;
    for (const auto& [guide, weight, tensors] : terms) {
      const Appraisal own =
          guide(images, timesteps, {condition.labels, condition.tensors.subspan(first, tensors)});
      sum = {sum.value + weight * own.value, sum.gradient + weight * own.gradient};
      first += tensors;
    }
    return sum;
  };
}

Guide seen_through(ImageMap map, Guide guide) {
  return [map = std::move(map), guide = std::move(guide)](
             const at::Tensor& images, const at::Tensor& timesteps, const Condition& condition) -> Appraisal {
    const auto leaf = images.detach().requires_grad_();
    const auto seen = map(leaf);
    const auto [value, gradient] = guide(seen.detach(), timesteps, condition);
    return {value, pull_back_scaled(seen, gradient, leaf)};
  };
}

Guide smoothed(Guide guide) {
  return [guide = std::move(guide)](const at::Tensor& images, const at::Tensor& timesteps,
                                    const Condition& condition) -> Appraisal {
    const Condition own{condition.labels, condition.tensors.first(condition.tensors.size() - 1)};
    Tensors values, gradients;
    for (const auto& offset : condition.tensors.back().unbind(1)) {
      const auto [value, gradient] = guide(images + offset, timesteps, own);
      values.push_back(value);
      gradients.push_back(gradient);
    }
    const auto all = at::stack(values);
    const auto shares = all.softmax(0).view({all.size(0), -1, 1, 1, 1});
    return {all.logsumexp(0) - std::log(all.size(0)), (shares * at::stack(gradients)).sum(0)};
  };
}

}  // namespace ballast
