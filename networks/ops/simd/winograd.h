// Winograd's F(4x4, 3x3) with the points 0, 1, -1, 2, -2 and infinity (Lavin and Gray, 2016): a quarter of a
// direct convolution's multiplications. oneDNN has no such kernel for CPUs.
#pragma once

#include "networks/ops/simd/kernels.h"
#include "networks/ops/simd/passes.h"

namespace ballast::CPU_CAPABILITY {

/// Tiles in one matrix product: with two vectors of outputs, their sums fill most of the registers.
inline constexpr int kProductTiles = kLanes == 16 ? 12 : 6;
static_assert(WinogradJob::kBlockTiles % kProductTiles == 0);

struct Tile {
  int64_t sample, y, x;
};

inline Tile locate(const WinogradJob& job, int64_t tile) {
  const int64_t across = (job.width + 3) / 4, down = (job.height + 3) / 4;
  return {tile / (across * down), tile / across % down * 4, tile % across * 4};
}

/// Multiplies six values by B transposed.
template <class In, class Out>
[[gnu::always_inline]] inline void spread(const In& in, const Out& out) {
  using at::vec::fmadd;
  const Vector d0 = in(0), d1 = in(1), d2 = in(2), d3 = in(3), d4 = in(4), d5 = in(5);
  const Vector even = fmadd(d2, Vector(-4.F), d4), odd = fmadd(d1, Vector(-4.F), d3);
  const Vector far_even = d4 - d2, far_odd = d3 - d1;
  out(0, fmadd(d0 - d2, Vector(4.F), far_even));
  out(1, even + odd);
  out(2, even - odd);
  out(3, fmadd(far_odd, Vector(2.F), far_even));
  out(4, fmadd(far_odd, Vector(-2.F), far_even));
  out(5, fmadd(far_odd, Vector(-4.F), d5 - d3));
}

/// Multiplies six values by A transposed, which gives four.
template <class In, class Out>
[[gnu::always_inline]] inline void collect(const In& in, const Out& out) {
  using at::vec::fmadd;
  const Vector m1 = in(1), m2 = in(2), m3 = in(3), m4 = in(4);
  const Vector even = m1 + m2, odd = m1 - m2, far_even = m3 + m4, far_odd = m3 - m4;
  out(0, in(0) + even + far_even);
  out(1, fmadd(far_odd, Vector(2.F), odd));
  out(2, fmadd(far_even, Vector(4.F), even));
  out(3, fmadd(far_odd, Vector(8.F), odd) + in(5));
}

template <bool kInside>
void transform_input(const WinogradJob& job, const Tile& tile, float* points, int64_t plane) {
  const int64_t height = job.height, width = job.width, inputs = job.inputs;
  const float* image = job.x + tile.sample * height * width * inputs;
  for (int64_t c = 0; c < inputs; c += kLanes) {
    Vector half[6][6];
    for (int j = 0; j < 6; ++j) {
      const auto pixel = [&](int i) {
        const int64_t y = tile.y + i - 1, x = tile.x + j - 1;
        const bool present = kInside || (y >= 0 && y < height && x >= 0 && x < width);
        return present ? Vector::loadu(image + (y * width + x) * inputs + c) : Vector(0.F);
      };
      spread(pixel, [&](int i, Vector value) { half[i][j] = value; });
    }
    for (int i = 0; i < 6; ++i) {
      spread([&](int j) { return half[i][j]; },
             [&](int j, Vector value) { value.store(points + (i * 6 + j) * plane + c); });
    }
  }
}

inline void transform_output(const WinogradJob& job, const Tile& tile, const float* points, int64_t plane,
                             int64_t channel) {
  const int64_t height = job.height, width = job.width, outputs = job.outputs;
  float* image = job.out + tile.sample * height * width * outputs + channel;
  Vector half[4][6];
  for (int j = 0; j < 6; ++j) {
    collect([&](int i) { return Vector::loadu(points + (i * 6 + j) * plane); },
            [&](int i, Vector value) { half[i][j] = value; });
  }
  for (int i = 0; i < 4 && tile.y + i < height; ++i) {
    float* row = image + ((tile.y + i) * width + tile.x) * outputs;
    collect([&](int j) { return half[i][j]; },
            [&](int j, Vector value) {
              if (tile.x + j < width) value.store(row + j * outputs);
            });
  }
}

/// [kProductTiles, inputs] times [inputs, panel].
template <int64_t kVectors>
void multiply(const float* points, const float* weights, int64_t inputs, float* out) {
  Vector sums[kProductTiles][kVectors];
#pragma GCC unroll 24
  for (int i = 0; i < kProductTiles * kVectors; ++i) sums[i / kVectors][i % kVectors] = Vector(0.F);
#pragma GCC unroll 4
  for (int64_t k = 0; k < inputs; ++k) {
#pragma GCC unroll 24
    for (int i = 0; i < kProductTiles * kVectors; ++i) {
      const int64_t t = i / kVectors, v = i % kVectors;
      sums[t][v] = at::vec::fmadd(Vector(points[t * inputs + k]),
                                  Vector::loadu(weights + (k * kVectors + v) * kLanes), sums[t][v]);
    }
  }
#pragma GCC unroll 24
  for (int64_t i = 0; i < kProductTiles * kVectors; ++i)
    sums[i / kVectors][i % kVectors].store(out + i * kLanes);
}

template <int64_t kVectors>
void winograd_block(const WinogradJob& job, int64_t first_tile, int count, float* scratch) {
  constexpr int64_t kPanel = kVectors * kLanes, kTiles = WinogradJob::kBlockTiles;
  const int64_t inputs = job.inputs;
  const int64_t in_plane = kTiles * inputs + WinogradJob::kSkew,
                out_plane = kTiles * kPanel + WinogradJob::kSkew;
  float* products = scratch + WinogradJob::kPoints * in_plane;

  Tile tiles[kTiles];
  // The last product reads whole groups of tiles, so a short block repeats its last tile.
  for (int t = 0; t < (count + kProductTiles - 1) / kProductTiles * kProductTiles; ++t) {
    const Tile tile = tiles[t] = locate(job, first_tile + (t < count ? t : count - 1));
    const bool inside = tile.y > 0 && tile.x > 0 && tile.y + 4 < job.height && tile.x + 4 < job.width;
    (inside ? transform_input<true> : transform_input<false>)(job, tile, scratch + t * inputs, in_plane);
  }
  const float* weights = job.weights;
  for (int64_t channel = 0; channel < job.outputs; channel += kPanel) {
    for (int point = 0; point < WinogradJob::kPoints; ++point, weights += inputs * kPanel) {
      for (int t = 0; t < count; t += kProductTiles) {
        multiply<kVectors>(scratch + point * in_plane + t * inputs, weights, inputs,
                           products + point * out_plane + t * kPanel);
      }
    }
    for (int t = 0; t < count; ++t) {
      for (int64_t v = 0; v < kPanel; v += kLanes) {
        transform_output(job, tiles[t], products + t * kPanel + v, out_plane, channel + v);
      }
    }
  }
}

inline void winograd(const WinogradJob& job, int64_t first_tile, int count, float* scratch) {
  (job.outputs % (2 * kLanes) == 0 ? winograd_block<2> : winograd_block<1>)(job, first_tile, count, scratch);
}

}  // namespace ballast::CPU_CAPABILITY
