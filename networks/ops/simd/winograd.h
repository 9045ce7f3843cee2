// Winograd's F(4x4, 3x3) with the points 0, 1, -1, 2, -2 and infinity (Lavin and Gray, 2016): a quarter of a
// direct convolution's multiplications. oneDNN has no such kernel for CPUs.
#pragma once

#include "networks/ops/simd/kernels.h"
#include "networks/ops/simd/multiply.h"
#include "networks/ops/simd/vector.h"

namespace ballast::CPU_CAPABILITY {

struct Tile {
  int64_t sample, y, x;
};

inline Tile locate(const WinogradJob& job, int64_t tile) {
  const int64_t across = (job.width + 3) / 4, down = (job.height + 3) / 4;
  return {tile / (across * down), tile / across % down * 4, tile % across * 4};
}

/// Multiplies six values by B transposed.
struct Input {
  static constexpr int kSide = 6, kBorder = 1;

  template <class In, class Out>
  [[gnu::always_inline]] static void spread(const In& in, const Out& out) {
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
};

/// Multiplies four values by A.
struct OutputGradient {
  static constexpr int kSide = 4, kBorder = 0;

  template <class In, class Out>
  [[gnu::always_inline]] static void spread(const In& in, const Out& out) {
    const Vector d0 = in(0), d1 = in(1), d2 = in(2), d3 = in(3);
    const Vector even = d0 + d2, odd = d1 + d3;
    const Vector far_even = fmadd(d2, Vector(4.F), d0), far_odd = fmadd(d3, Vector(4.F), d1);
    out(0, d0);
    out(1, even + odd);
    out(2, even - odd);
    out(3, fmadd(far_odd, Vector(2.F), far_even));
    out(4, fmadd(far_odd, Vector(-2.F), far_even));
    out(5, d3);
  }
};

/// Multiplies three values by G.
template <class Out>
[[gnu::always_inline]] inline void spread_kernel(Vector g0, Vector g1, Vector g2, const Out& out) {
  const Vector even = (g0 + g2) * (-1.F / 6), far_even = fmadd(g2, Vector(4.F), g0) * (1.F / 24);
  out(0, g0 * 0.25F);
  out(1, fmadd(g1, Vector(-1.F / 6), even));
  out(2, fmadd(g1, Vector(1.F / 6), even));
  out(3, fmadd(g1, Vector(1.F / 12), far_even));
  out(4, fmadd(g1, Vector(-1.F / 12), far_even));
  out(5, g2);
}

/// Multiplies six values by A transposed, which gives four.
template <class In, class Out>
[[gnu::always_inline]] inline void collect(const In& in, const Out& out) {
  const Vector m1 = in(1), m2 = in(2), m3 = in(3), m4 = in(4);
  const Vector even = m1 + m2, odd = m1 - m2, far_even = m3 + m4, far_odd = m3 - m4;
  out(0, in(0) + even + far_even);
  out(1, fmadd(far_odd, Vector(2.F), odd));
  out(2, fmadd(far_even, Vector(4.F), even));
  out(3, fmadd(far_odd, Vector(8.F), odd) + in(5));
}

template <class Kind, bool kInside>
void spread_tile(const WinogradJob& job, const Tile& tile, float* points, int64_t plane) {
  const int64_t height = job.height, width = job.width, inputs = job.inputs;
  const float* image = job.x + tile.sample * height * width * inputs;
  for (int64_t c = 0; c < inputs; c += kLanes) {
    Vector half[6][Kind::kSide];
    for (int j = 0; j < Kind::kSide; ++j) {
      const auto pixel = [&](int i) {
        const int64_t y = tile.y + i - Kind::kBorder, x = tile.x + j - Kind::kBorder;
        const bool present = kInside || (y >= 0 && y < height && x >= 0 && x < width);
        return present ? Vector::loadu(image + (y * width + x) * inputs + c) : Vector(0.F);
      };
      Kind::spread(pixel, [&](int i, Vector value) { half[i][j] = value; });
    }
    for (int i = 0; i < 6; ++i) {
      Kind::spread([&](int j) { return half[i][j]; },
                   [&](int j, Vector value) { value.store(points + (i * 6 + j) * plane + c); });
    }
  }
}

template <class Kind>
void transform_tile(const WinogradJob& job, int64_t index, float* points, int64_t plane) {
  const Tile tile = locate(job, index);
  const bool inside = lesser(tile.y, tile.x) >= Kind::kBorder &&
                      lesser(job.height - tile.y, job.width - tile.x) >= 4 + Kind::kBorder;
  (inside ? spread_tile<Kind, true> : spread_tile<Kind, false>)(job, tile, points, plane);
}

inline void transform_kernels(const WinogradJob& job, int64_t panel, int row, float* planes) {
  Vector factors[3];
  for (int i = 0; i < 3; ++i) {
    const auto unit = [i](int at) { return Vector(at == i ? 1.F : 0.F); };
    spread_kernel(unit(0), unit(1), unit(2), [&](int at, Vector value) {
      if (at == row) factors[i] = value;
    });
  }
  const int64_t size = job.inputs * job.panel, plane = job.weight_plane();
  const float* kernel = job.weights + panel * 9 * size;
  for (int64_t at = 0; at < size; at += kLanes, kernel += int64_t{9} * kLanes) {
    const auto column = [&](int64_t j) {
      const auto tap = [&](int64_t i) { return Vector::loadu(kernel + (i * 3 + j) * kLanes); };
      return fmadd(tap(2), factors[2], fmadd(tap(1), factors[1], tap(0) * factors[0]));
    };
    spread_kernel(column(0), column(1), column(2),
                  [&](int j, Vector value) { value.store(planes + j * plane + at); });
  }
}

inline void transform_output(const WinogradJob& job, const Tile& tile, const float* points, int64_t channel) {
  const int64_t height = job.height, width = job.width, outputs = job.outputs, plane = job.output_plane();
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

inline void winograd(const WinogradJob& job, Range tiles, Range panels, float* scratch) {
  const int64_t count = tiles.size(), plane = job.weight_plane();
  float* products = scratch + WinogradJob::kPoints * job.input_plane();
  float* fresh = products + WinogradJob::kPoints * job.output_plane();
  // A product reads whole groups of tiles, so a short block repeats its last tile.
  for (int64_t t = 0; t < (count + kGroup - 1) / kGroup * kGroup; ++t)
    transform_tile<Input>(job, tiles.begin + lesser(t, count - 1), scratch + t * job.inputs,
                          job.input_plane());

  for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
    for (int point = 0; point < WinogradJob::kPoints; ++point) {
      if (!job.transformed && point % 6 == 0) transform_kernels(job, panel, point / 6, fresh);
      const float* weights = job.transformed ? job.weights + (panel * WinogradJob::kPoints + point) * plane
                                             : fresh + point % 6 * plane;
      (job.panel == kLanes ? multiply<1> : multiply<2>)(scratch + point * job.input_plane(), count, weights,
                                                        job.inputs, products + point * job.output_plane());
    }
    for (int64_t t = 0; t < count; ++t) {
      const Tile tile = locate(job, tiles.begin + t);
      for (int64_t v = 0; v < job.panel; v += kLanes)
        transform_output(job, tile, products + t * job.panel + v, panel * job.panel + v);
    }
  }
}

}  // namespace ballast::CPU_CAPABILITY
