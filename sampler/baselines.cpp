#include "sampler/baselines.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/zeros_like.h>

#include <cmath>

namespace ballast {
namespace {

/// A copy that outlives the next replay of a graph.
Probed kept(const Probed& probed) {
  return {probed.output.clone(), probed.gradient.clone(), probed.estimate.clone(),
          probed.at_estimate.clone()};
}

/// Adam's ascent on the guide alone, with PyTorch's constants.
at::Tensor refined_by_adam(const Walk& walk, const Probe& guide, at::Tensor estimate) {
  const Technique& technique = walk.process.technique;
  auto first = at::zeros_like(estimate), second = first;
  for (int n = 1; n <= technique.refinements; ++n) {
    const auto gradient = walk.probe(guide, estimate).gradient;
    first = 0.9 * first + 0.1 * gradient;
    second = 0.999 * second + 0.001 * gradient.square();
    estimate = estimate + technique.rate / (1 - std::pow(0.9, n)) * first /
                              ((second / (1 - std::pow(0.999, n))).sqrt() + 1e-8);
  }
  return estimate;
}

/// TFG's weight of a step: its 1 - β over the mean of that.
double strength(const Walk& walk) {
  const Schedule& schedule = walk.process.schedule;
  double sum = 0;
  for (const Level& level : schedule) sum += 1 - level.beta();
  return (1 - walk.level().beta()) * static_cast<double>(schedule.size()) / sum;
}

}  // namespace

Probed freedom_pass(Walk& walk, const Probes& probes, Draw noise) {
  Probed probed = walk.probe(probes.step, walk.x());
  const Level& level = walk.level();
  // √(1/ā - 1)·ε, whatever the denoiser predicts.
  const auto size = norm_of(walk.x() / std::sqrt(level.alpha_bar) - probed.estimate, 2);
  const auto push =
      walk.guidance(probed, [&](const at::Tensor& shaped) { return with_norm(shaped, 2, size); });
  walk.move(probed.output, noise);
  walk.x().add_(push, level.estimate_share());
  return probed;
}

Probed universal_pass(Walk& walk, const Probes& probes, Draw noise) {
  const Process& process = walk.process;
  Probed probed = kept(walk.probe(probes.step, walk.x()));
  // Taking √(1 - ā)·G from the noise moves the clean estimate by this much.
  const double reach = std::sqrt(1 - walk.level().alpha_bar) * walk.level().deviation();
  const auto estimate = refined_by_adam(walk, probes.guide, probed.estimate + reach * walk.guidance(probed));
  probed.output.narrow(1, 0, estimate.size(1)).copy_(estimate);
  walk.trajectory.move(probed.output, {}, estimate_weights(walk.level(), Prediction::kClean, process.clamp),
                       process.solver.weights(process.schedule, walk.step), noise);
  return probed;
}

Probed dps_pass(Walk& walk, const Probes& probes, Draw noise) {
  Probed probed = walk.probe(probes.step, walk.x());
  const auto push = walk.guidance(probed);
  walk.move(probed.output, noise);
  walk.x().add_(push);
  return probed;
}

Probed tfg_pass(Walk& walk, const Probes& probes, Draw noise) {
  const Process& process = walk.process;
  const Technique& technique = process.technique;
  const Level& level = walk.level();
  Tensors draws(technique.smoothing_draws);
  for (auto& draw : draws) draw = walk.trajectory.draw(walk.extra_draw());
  const auto offsets = at::stack(draws, 1) * (technique.sigma * std::sqrt(1 - level.alpha_bar));

  Probed probed = kept(walk.probe(probes.step, walk.x(), offsets));
  const auto push = walk.guidance(probed);
  const double rate = technique.rate * strength(walk) * process.rule.scale *
                      process.rule.suppression_at(process.schedule, walk.step);
  const auto start = process.clamp ? probed.estimate.clamp(-1, 1) : probed.estimate;
  auto refined = start;
  for (int n = 0; n < technique.refinements; ++n)
    refined = refined + rate * walk.probe(probes.guide, refined, offsets).gradient;

  walk.move(probed.output, noise);
  walk.x()
      .add_(push, technique.rho * strength(walk) / std::sqrt(1 - level.beta()))
      .add_(refined - start, std::sqrt(level.next_alpha_bar));
  return probed;
}

}  // namespace ballast
