#include "sampler/probe.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/zeros_like.h>

namespace ballast {

Probe make_probe(Denoiser denoiser, Guide guide, Guidance guidance) {
  return [denoiser = std::move(denoiser), guide = std::move(guide),
          guidance](const Tensors& inputs) -> Tensors {
    const auto &x = inputs[0], &labels = inputs[1], &level = inputs[2];
    const auto timesteps = level[0].expand(x.size(0));
    if (guidance == Guidance::kNone) return {denoiser(x, timesteps, labels)};
    if (guidance == Guidance::kNoised)
      return {denoiser(x, timesteps, labels), guide(x, timesteps, labels).contiguous()};

    // The paper's Eq. 11: the guide sees the unclamped clean estimate at timestep 0, and its gradient returns
    // to x both directly and through the denoiser.
    const auto leaf = x.detach().requires_grad_();
    const auto output = denoiser(leaf, timesteps, labels), prediction = output.narrow(1, 0, x.size(1));
    const auto at_estimate =
        guide(level[1] * x + level[2] * prediction.detach(), at::zeros_like(timesteps), labels);
    const auto gradient = level[1] * at_estimate + level[2] * pull_back_scaled(prediction, at_estimate, leaf);
    return {output.detach(), gradient.contiguous()};
  };
}

#if !BALLAST_CUDA
Probe replayed(Probe probe, at::Device) { return probe; }
#endif

}  // namespace ballast
