// Everything that a step does outside the networks, for one element: filter, suppression, solver and noise.
#pragma once

#include <cmath>
#include <cstdint>

#include "networks/ops/portable.h"
#include "sampler/noise.h"

namespace ballast {

/// The clean estimate is from_x * x + from_output * (the denoiser's output).
struct EstimateWeights {
  float from_x = 0, from_output = 0;
  bool clamp = false;
};

/// The next image is from_estimate * estimate + from_x * x + from_guidance * G + deviation * z.
/// A learned variance Σ multiplies the third weight by Σ and the fourth by √Σ.
struct SolverWeights {
  float from_estimate = 0, from_x = 0, from_guidance = 0, deviation = 0;
  bool learned = false;
  float log_least_variance = 0, log_most_variance = 0;
};

/// The filter of the paper's Algorithm 3 at one step.
struct FilterWeights {
  float eta_m = 0, eta_v = 0;
  float first_correction = 1, second_correction = 1;  ///< 1 / (1 - η^n)
  float lambda = 1, suppression = 1, scale = 0;
};

struct UpdateJob {
  int64_t batch, elements;  ///< Samples, and values in each.
  const int64_t* indices;
  float* x;             ///< Null: only the filter runs.
  const float* output;  ///< Null: x becomes noise.
  int64_t output_stride;
  const float* gradient;                ///< Null: no guidance.
  float *first_moment, *second_moment;  ///< Null: not filtered by it.
  float* shaped;                        ///< May be null.
  Draw noise;
  EstimateWeights estimate;
  SolverWeights solver;
  FilterWeights filter;

  [[nodiscard]] BALLAST_PORTABLE int64_t quads() const { return (elements + 3) / 4; }

  /// Does four elements, which is what one Philox call gives.
  BALLAST_PORTABLE void operator()(int64_t quad) const {
    const int64_t sample = quad / quads(), j = quad % quads();
    float z[4] = {};
    if (x) noise.normals(static_cast<uint32_t>(indices[sample]), static_cast<uint32_t>(j), z);
    for (int64_t e = 4 * j; e < 4 * j + 4 && e < elements; ++e) {
      const int64_t i = sample * elements + e;
      if (x) {
        x[i] = output ? next(i, output + sample * output_stride + e, z[e % 4]) : z[e % 4];
      } else {
        guidance(i);
      }
    }
  }

  // NOLINTNEXTLINE(modernize-use-nodiscard): it also updates the moments.
  BALLAST_PORTABLE float guidance(int64_t i) const {
    const float g = gradient[i];
    float result = g;
    if (first_moment) {
      first_moment[i] = filter.eta_m * first_moment[i] + (1 - filter.eta_m) * g;
      result = first_moment[i] * filter.first_correction;
    }
    if (second_moment) {
      second_moment[i] = filter.eta_v * second_moment[i] + (1 - filter.eta_v) * g * g;
      const float size = sqrtf(second_moment[i] * filter.second_correction);
      result = filter.lambda * result / (size + 1e-8F) + poison(size);
    }
    result *= filter.suppression;
    if (shaped) shaped[i] = result;
    return result * filter.scale;
  }

  [[nodiscard]] BALLAST_PORTABLE float next(int64_t i, const float* predicted, float z) const {
    const float raw = estimate.from_x * x[i] + estimate.from_output * predicted[0];
    const float clean = estimate.clamp ? fminf(fmaxf(raw, -1), 1) + poison(raw) : raw;
    float spread = 1;
    if (solver.learned) {
      const float w = (predicted[elements] + 1) / 2;
      spread = expf((w * solver.log_most_variance + (1 - w) * solver.log_least_variance) / 2) + poison(w);
    }
    const float push = gradient ? solver.from_guidance * spread * spread * guidance(i) : 0;
    return solver.from_estimate * clean + solver.from_x * x[i] + push + solver.deviation * spread * z;
  }

  /// 0 for a finite value, else NaN: a clamp or a division must not hide an overflow.
  BALLAST_PORTABLE static float poison(float value) { return value * 0; }
};

void run_on_gpu(const UpdateJob& job);

}  // namespace ballast
