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

/// What the guide looks at: nothing, the clean estimate, or the noisy image.
enum class Guidance { kNone, kClean, kNoised };

/// All the network work of a step. It takes {x, labels, level}, where level is float32 {timestep, from_x,
/// from_output} on the device, and gives {the denoiser's output, the gradient at x if guided}.
/// It holds nothing of a row's filter or scale, so rows share one probe and its captured graph.
using Probe = std::function<Tensors(const Tensors&)>;

Probe make_probe(Denoiser denoiser, Guide guide, Guidance guidance);

/// On a GPU, captures `probe` once for each batch size and replays it. The outputs are valid until the next
/// replay of any probe, since all graphs share their memory. On a CPU it is `probe` itself.
Probe replayed(Probe probe, at::Device device);

}  // namespace ballast
