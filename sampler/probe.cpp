#include "sampler/probe.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/full_like.h>
#include <ATen/ops/zeros_like.h>

namespace ballast {
namespace {

Condition condition_of(const Tensors& inputs) { return {inputs[1], std::span(inputs).subspan(3)}; }

}  // namespace

Denoiser classifier_free(Denoiser denoiser, int64_t null_label, double weight, int64_t channels) {
  return [=, denoiser = std::move(denoiser)](const at::Tensor& x, const at::Tensor& timesteps,
                                             const at::Tensor& labels) {
    const auto both = denoiser(at::cat({x, x}), at::cat({timesteps, timesteps}),
                               at::cat({labels, at::full_like(labels, null_label)}))
                          .chunk(2);
    const auto blind = both[1].slice(1, 0, channels);
    return at::cat({blind + weight * (both[0].slice(1, 0, channels) - blind), both[0].slice(1, channels)}, 1);
  };
}

Probe make_probe(Denoiser denoiser, Guide guide, Guidance guidance) {
  return
      [denoiser = std::move(denoiser), guide = std::move(guide), guidance](const Tensors& inputs) -> Tensors {
        const auto &x = inputs[0], &labels = inputs[1], &level = inputs[2];
        const auto timesteps = level[0].expand(x.size(0)), from_x = per_sample(level[1]),
                   from_output = per_sample(level[2]);
        const auto leaf = x.detach().requires_grad_(guidance == Guidance::kClean);
        const auto output = denoiser(leaf, timesteps, labels), prediction = output.narrow(1, 0, x.size(1));
        const auto estimate = from_x * x + from_output * prediction.detach();
        if (guidance == Guidance::kNone) return {output, {}, estimate, {}};
        if (guidance == Guidance::kNoised)
          return {output, guide(x, timesteps, condition_of(inputs)).gradient.contiguous(), estimate, {}};

        // The paper's Eq. 11: the guide sees the unclamped clean estimate at timestep 0, and its gradient
        // returns to x both directly and through the denoiser.
        const auto at_estimate = guide(estimate, at::zeros_like(timesteps), condition_of(inputs)).gradient;
        const auto gradient =
            from_x * at_estimate + from_output * pull_back_scaled(prediction, at_estimate, leaf);
        return {output.detach(), gradient.contiguous(), estimate, at_estimate};
      };
}

Probe make_guide_probe(Guide guide) {
  return [guide = std::move(guide)](const Tensors& inputs) -> Tensors {
    const auto& x = inputs[0];
    return {{}, guide(x, x.new_zeros({x.size(0)}), condition_of(inputs)).gradient.contiguous(), {}, {}};
  };
}

}  // namespace ballast
