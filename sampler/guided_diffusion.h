#pragma once

#include <ATen/core/Tensor.h>

#include "sampler/method.h"
#include "sampler/process.h"
#include "sampler/walk.h"

namespace ballast {

/// They depend on the technique's kind and smoothing draws, and on `clamp`; on nothing else of `process`.
Probes make_probes(const Process& process, const Denoiser& denoiser, Guide guide, Guidance guidance);

/// The paper's Algorithm 1, or a baseline. Nothing is read back from the device before the last step.
class GuidedDiffusion final : public Method {
 public:
  /// `decode`, if given, turns the final latents into images.
  GuidedDiffusion(Process process, Probes probes, at::Device device, ImageMap decode = {})
      : process_(std::move(process)),
        probes_(std::move(probes)),
        device_(device),
        decode_(std::move(decode)) {}

  at::Tensor sample(const Batch& batch, const Observer& observe) override;

 private:
  Process process_;
  Probes probes_;
  at::Device device_;
  ImageMap decode_;
};

}  // namespace ballast
