#include "sampler/plug_and_play.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/maximum.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros_like.h>

#include <algorithm>
#include <cmath>

namespace ballast {
namespace {

class Adamax {
 public:
  Adamax(const at::Tensor& like, double rate) : mean_(at::zeros_like(like)), largest_(mean_), rate_(rate) {}

  void ascend(const at::Tensor& image, const at::Tensor& gradient) {
    mean_ = 0.9 * mean_ + 0.1 * gradient;
    largest_ = at::maximum(0.999 * largest_, gradient.abs() + 1e-8);
    image.addcdiv_(mean_, largest_, rate_ / (1 - std::pow(0.9, ++steps_)));
  }

 private:
  at::Tensor mean_, largest_;
  double rate_;
  int steps_ = 0;
};

/// Each sample's level in this round, as float32 [5, N]: a probe's three values, which make its "estimate"
/// the predicted noise, then √ā and √(1 - ā).
at::Tensor levels_of_round(const Walk& walk, const Batch& batch, size_t step) {
  const Process& process = walk.process;
  const Draw jitter = walk.extra_draw_at(step + 1, 1);
  const auto round = static_cast<double>(step), timesteps = static_cast<double>(process.training.size());
  const double centre =
      200 + 800 * (1 - round / static_cast<double>(process.schedule.size())) * (2 + std::cos(round / 10)) / 3;
  std::vector<float> values;
  for (const int64_t index : std::span(batch.indices.const_data_ptr<int64_t>(), batch.size())) {
    const uint32_t word =
        philox({{0, jitter.draw, static_cast<uint32_t>(index), jitter.stream}}, jitter.seed).w[0];
    const double t = std::clamp(std::trunc((centre + word % 101 - 50) * timesteps / 1000), 1.0, timesteps);
    // The authors diffuse to timestep t - 1, and tell the network t.
    const Level& level = process.training[static_cast<size_t>(timesteps - t)];
    const double signal = std::sqrt(level.alpha_bar), noise = std::sqrt(1 - level.alpha_bar);
    const auto clean = estimate_weights(level, process.prediction, false);
    const double from_x = process.prediction == Prediction::kNoise ? 0 : (1 - signal * clean.from_x) / noise;
    for (const double value : {t, from_x, -signal * clean.from_output / noise, signal, noise})
      values.push_back(static_cast<float>(value));
  }
  return at::tensor(values).view({-1, 5}).t();
}

}  // namespace

Guide noise_matching_guide() {
  return objective_guide([](const at::Tensor& predicted, const Condition& condition) {
    return -(predicted - condition.tensors.back()).square().flatten(1).mean(1);
  });
}

void plug_and_play(Walk& walk, const Probes& probes, const Batch& batch, const Observer& observe) {
  const Process& process = walk.process;
  const at::Tensor& image = walk.x();
  Adamax optimiser(image, process.technique.rate);
  at::Tensor usual_norm;
  // All at once, since a copy to a GPU makes the host wait.
  Tensors rounds;
  while (rounds.size() < process.schedule.size())
    rounds.push_back(levels_of_round(walk, batch, rounds.size()));
  rounds = at::stack(rounds).to(image.device()).unbind();
  for (size_t round = 0; round < process.schedule.size(); ++round) {
    walk.begin_step(round);
    const auto &levels = rounds[round], signal = per_sample(levels[3]);
    const auto z = walk.trajectory.draw(walk.own_draw());
    const auto prior =
        signal * walk.probe(probes.step, signal * image + per_sample(levels[4]) * z, z, levels).gradient;
    optimiser.ascend(image, prior);
    usual_norm = round == 0 ? norm_of(prior, 2) : (usual_norm + norm_of(prior, 2)) / 2;

    Probed probed = walk.probe(probes.guide, image);
    probed.estimate = image;
    // The scale sets the limit, and multiplies afterwards.
    const auto clip = [&](const at::Tensor& gradient) {
      const auto factor =
          (usual_norm / (norm_of(gradient, 2) + 1e-6)).clamp_max(1 / std::abs(process.rule.scale));
      return gradient * factor.to(at::kFloat);
    };
    optimiser.ascend(image, walk.guidance(probed, clip));
    walk.show(observe, probed, true);
  }

  for (size_t step = 0; step < process.schedule.size(); ++step) {
    if (process.schedule[step].timestep >= process.technique.denoise_below) continue;
    walk.begin_step(step);
    const Probed probed = walk.probe(probes.denoiser, image);
    walk.move(probed.output, walk.own_draw());
    walk.show(observe, probed, false);
  }
}

}  // namespace ballast
