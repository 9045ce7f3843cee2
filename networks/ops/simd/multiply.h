// The products between Winograd's transforms.
#pragma once

#include "networks/ops/simd/kernels.h"
#include "networks/ops/simd/vector.h"

namespace ballast::CPU_CAPABILITY {

/// With two vectors of outputs, the sums of this many tiles fill most of the registers.
inline constexpr int kGroup = kLanes == 16 ? 12 : 6;

/// `kRows` rows of `left` times `kVectors` vectors of each row of `right`, summed in registers. Each sum goes
/// to `finish`, with its row and column.
template <int64_t kRows, int64_t kVectors, class Finish>
[[gnu::always_inline]] inline void multiply_in_registers(const StridedBlock& left, const float* right,
                                                         int64_t right_stride, const Finish& finish) {
  Vector sums[kRows * kVectors];
#pragma GCC unroll 24
  for (auto& sum : sums) sum = Vector(0.F);
#pragma GCC unroll 4
  for (int64_t k = 0; k < left.columns; ++k) {
#pragma GCC unroll 24
    for (int64_t i = 0; i < kRows * kVectors; ++i) {
      sums[i] = fmadd(Vector(left.values[i / kVectors * left.down + k * left.across]),
                      Vector::loadu(right + k * right_stride + i % kVectors * kLanes), sums[i]);
    }
  }
#pragma GCC unroll 24
  for (int64_t i = 0; i < kRows * kVectors; ++i) finish(i / kVectors, i % kVectors * kLanes, sums[i]);
}

/// [count, inputs] times [inputs, panel], with `count` rounded up to whole groups.
template <int64_t kVectors>
[[gnu::noinline]] void multiply(const float* points, int64_t count, const float* weights, int64_t inputs,
                                float* out) {
  constexpr int64_t kPanel = kVectors * kLanes;
  for (int64_t done = 0; done < count; done += kGroup, points += kGroup * inputs, out += kGroup * kPanel) {
    multiply_in_registers<kGroup, kVectors>(
        {points, kGroup, inputs, inputs, 1}, weights, kPanel,
        [out](int64_t row, int64_t column, Vector sum) { sum.store(out + row * kPanel + column); });
  }
}

template <int64_t kVectors>
void add_outer_panels(const StridedBlock& left, const StridedBlock& right, float* out) {
  constexpr int64_t kRows = kLanes / 2;
  const int64_t columns = right.columns;
  for (int64_t j = 0; j < columns; j += kVectors * kLanes) {
    for (int64_t i = 0; i < left.columns; i += kRows) {
      multiply_in_registers<kRows, kVectors>(
          {left.values + i, kRows, left.rows, 1, left.down}, right.values + j, right.down,
          [corner = out + i * columns + j, columns](int64_t row, int64_t column, Vector sum) {
            float* total = corner + row * columns + column;
            (Vector::loadu(total) + sum).store(total);
          });
    }
  }
}

inline void add_outer_products(const StridedBlock& left, const StridedBlock& right, float* out) {
  (right.columns / kLanes % 2 == 0 ? add_outer_panels<2> : add_outer_panels<1>)(left, right, out);
}

}  // namespace ballast::CPU_CAPABILITY
