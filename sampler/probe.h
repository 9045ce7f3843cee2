#pragma once

#include <ATen/core/Tensor.h>

#include <functional>

#include "networks/ops/pullback.h"
#include "sampler/guide.h"

namespace ballast {

/// Maps float32 [N, C, H, W] images, float32 [N] timesteps and int64 [N] labels to a differentiable float32
/// prediction, followed along the channels by the variance if that is learned.
using Denoiser =
    std::function<at::Tensor(const at::Tensor& x, const at::Tensor& timesteps, const at::Tensor& labels)>;

/// Classifier-free guidance (Ho and Salimans, 2022) on the first `channels` of the output: the prediction for
/// `null_label`, plus `weight` times what the true label changes.
Denoiser classifier_free(Denoiser denoiser, int64_t null_label, double weight, int64_t channels);

/// What the guide looks at: nothing, the clean estimate, or the noisy image.
enum class Guidance { kNone, kClean, kNoised };

/// All the network work of a step. It takes {x, labels, level, the condition's tensors...}, where level is
/// float32 {timestep, from_x, from_output} on the device, each one value or [N]. It gives a `Probed`, in
/// order. It holds nothing of a row's filter or scale, so rows share one probe and its captured graph.
using Probe = std::function<Tensors(const Tensors&)>;

/// Undefined where a probe has no such thing.
struct Probed {
  at::Tensor output;       ///< The denoiser's.
  at::Tensor gradient;     ///< The guide's, at x.
  at::Tensor estimate;     ///< Of the clean image, unclamped.
  at::Tensor at_estimate;  ///< The guide's gradient there.
};

Probe make_probe(Denoiser denoiser, Guide guide, Guidance guidance);

/// The guide alone, at timestep 0.
Probe make_guide_probe(Guide guide);

/// On a GPU, captures `probe` once for each batch size and replays it. The outputs are valid until the next
/// replay of any probe, since all graphs share their memory. On a CPU it is `probe` itself.
Probe replayed(Probe probe, at::Device device);

}  // namespace ballast
