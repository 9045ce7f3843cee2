#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>

#include <cmath>

namespace ballast {

/// Cosines, then sines, of a timestep at frequencies that fall from 1 to 1/10000.
class TimestepWaves {
 public:
  TimestepWaves(int64_t width, at::Device device)
      : frequencies_(
            (at::arange(width / 2, at::kFloat) * -std::log(10000.0) / (width / 2)).exp().to(device)) {}

  /// float32 [N] gives [N, width].
  at::Tensor operator()(const at::Tensor& timesteps) const {
    const auto angles = timesteps.unsqueeze(1) * frequencies_;
    return at::cat({angles.cos(), angles.sin()}, 1);
  }

 private:
  at::Tensor frequencies_;
};

}  // namespace ballast
