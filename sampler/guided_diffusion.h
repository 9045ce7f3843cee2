#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

#include "sampler/gradient_rule.h"
#include "sampler/method.h"
#include "sampler/probe.h"
#include "sampler/schedule.h"
#include "sampler/solver.h"

namespace ballast {

struct Process {
  std::vector<int64_t> shape;  ///< {C, H, W}
  Schedule schedule;
  Prediction prediction = Prediction::kNoise;
  bool clamp = true;  ///< The solver's clean estimate. The guide's never is.
  Solver solver;
  GradientRule rule;
  uint64_t seed = 0;
};

/// The paper's Algorithm 1. Nothing is read back from the device before the last step.
class GuidedDiffusion final : public Method {
 public:
  GuidedDiffusion(Process process, Probe probe, at::Device device);
  at::Tensor sample(const Batch& batch, const Observer& observe) override;

 private:
  Process process_;
  Probe probe_;
  at::Tensor levels_;
};

}  // namespace ballast
