#include "sampler/walk.h"

#include <ATen/DeviceAccelerator.h>
#include <ATen/TensorOperators.h>
#include <ATen/ops/tensor.h>

namespace ballast {

at::Tensor norm_of(const at::Tensor& images, int p) {
  return per_sample(images.flatten(1).to(at::kDouble).norm(p, 1));
}

at::Tensor with_norm(const at::Tensor& images, int p, const at::Tensor& wanted) {
  return (images / norm_of(images, p).clamp_min(1e-300) * wanted).to(at::kFloat);
}

Walk::Walk(const Process& followed, const Batch& batch, at::Device device)
    : process(followed),
      trajectory(batch.indices.to(device), process.shape, process.seed, process.rule),
      condition_{batch.labels.to(device)} {
  for (const auto& tensor : batch.tensors) condition_.push_back(tensor.to(device));
  std::vector<float> levels;
  for (const Level& one : process.schedule) {
    const auto estimate = estimate_weights(one, process.prediction, false);
    levels.insert(levels.end(), {static_cast<float>(one.timestep), estimate.from_x, estimate.from_output});
  }
  levels_ = at::tensor(levels).view({-1, 3}).to(device);
}

Probed Walk::probe(const Probe& probe, const at::Tensor& at, const at::Tensor& extra,
                   const at::Tensor& level) const {
  Tensors inputs{at, condition_[0], level};
  inputs.insert(inputs.end(), condition_.begin() + 1, condition_.end());
  if (extra.defined()) inputs.push_back(extra);
  const Tensors outputs = probe(inputs);
  return {outputs[0], outputs[1], outputs[2], outputs[3]};
}

void Walk::begin_step(size_t next) {
  step = next;
  ++draw_;
  extra_draws_ = 0;
}

void Walk::advance(const Probed& probed, Draw noise) {
  const GradientRule& rule = process.rule;
  if (probed.gradient.defined() && (rule.rescale || rule.custom))
    return move(probed.output, noise, guidance(probed));
  trajectory.advance(probed.output, probed.gradient,
                     estimate_weights(level(), process.prediction, process.clamp),
                     process.solver.weights(process.schedule, step),
                     rule.weights(++updates_, rule.suppression_at(process.schedule, step)), noise);
}

at::Tensor Walk::guidance(const Probed& probed, const std::function<at::Tensor(const at::Tensor&)>& resize) {
  const GradientRule& rule = process.rule;
  auto shaped = trajectory.filter(probed.gradient, rule.weights(++updates_, 1)).clone();
  if (rule.rescale) shaped = with_norm(probed.gradient, 1, norm_of(shaped, 1));
  if (rule.custom) shaped = rule.custom({shaped, x(), probed.estimate, process.schedule, step, rule_state_});
  if (resize) shaped = resize(shaped);
  return trajectory.shaped_gradient().copy_(shaped * rule.suppression_at(process.schedule, step)) *
         rule.scale;
}

void Walk::move(const at::Tensor& output, Draw noise, const at::Tensor& guidance) {
  trajectory.move(output, guidance, estimate_weights(level(), process.prediction, process.clamp),
                  process.solver.weights(process.schedule, step), noise);
}

void Walk::show(const Observer& observe, const Probed& probed, bool ends_step) {
  constexpr size_t kPassesAhead = 4;
  if (const auto device = x().device(); !device.is_cpu()) {
    queued_.emplace_back(device.type()).record(at::accelerator::getCurrentStream(device.index()));
    if (queued_.size() > kPassesAhead) {
      queued_.front().synchronize();
      queued_.pop_front();
    }
  }
  if (!observe) return;
  observe({step, x(), probed.gradient, trajectory.shaped_gradient(), probed.estimate, probed.at_estimate,
           trajectory.second_moment(), ends_step});
}

}  // namespace ballast
