// A register of floats: ATen's, which is private to it, or else the compiler's.
#pragma once

#ifdef BALLAST_HAS_VECTORIZED
#include <ATen/cpu/vec/vec.h>
#endif

#include <cmath>
#include <cstdint>
#include <cstring>

namespace ballast::CPU_CAPABILITY {

#ifdef BALLAST_HAS_VECTORIZED

using Vector = at::vec::Vectorized<float>;
inline constexpr int kLanes = Vector::size();
using at::vec::fmadd;

inline Vector exp_of_negative(Vector z) { return z.neg().exp_u20(); }

/// Of a square of `kLanes` a side.
inline void transpose(const float* from, int64_t from_stride, float* to, int64_t to_stride) {
  at::vec::transpose_mxn<float, kLanes, kLanes>(from, from_stride, to, to_stride);
}

#else

#ifdef CPU_CAPABILITY_AVX512
inline constexpr int kLanes = 16;
#else
inline constexpr int kLanes = 8;
#endif

struct Vector {
  float lanes __attribute__((vector_size(kLanes * sizeof(float))));

  Vector() = default;
  Vector(float value) : lanes(value - decltype(lanes){}) {}
  static Vector loadu(const float* from) {
    Vector loaded;
    std::memcpy(&loaded.lanes, from, sizeof(lanes));
    return loaded;
  }
  void store(float* to) const { std::memcpy(to, &lanes, sizeof(lanes)); }

  friend Vector operator+(Vector a, Vector b) { return a.lanes += b.lanes, a; }
  friend Vector operator-(Vector a, Vector b) { return a.lanes -= b.lanes, a; }
  friend Vector operator*(Vector a, Vector b) { return a.lanes *= b.lanes, a; }
  friend Vector operator/(Vector a, Vector b) { return a.lanes /= b.lanes, a; }
};

inline Vector fmadd(Vector a, Vector b, Vector c) { return a * b + c; }

inline Vector exp_of_negative(Vector z) {
  for (int i = 0; i < kLanes; ++i) z.lanes[i] = expf(-z.lanes[i]);
  return z;
}

inline void transpose(const float* from, int64_t from_stride, float* to, int64_t to_stride) {
  for (int i = 0; i < kLanes; ++i) {
    for (int j = 0; j < kLanes; ++j) to[i * to_stride + j] = from[j * from_stride + i];
  }
}

#endif

/// In place of std::min, whose one linked copy might be that of a wider instruction set.
inline int64_t lesser(int64_t a, int64_t b) { return a < b ? a : b; }

}  // namespace ballast::CPU_CAPABILITY
