// The passes of jobs.h in vector registers.
#pragma once

#include "networks/ops/jobs.h"
#include "networks/ops/simd/vector.h"

namespace ballast::CPU_CAPABILITY {

/// One vector of channels in a few neighbouring pixels of a row: its coefficients stay in registers.
struct Strip {
  int64_t sample, y, begin, end, channel;
};

template <class Body>
void for_each_strip(const Map& map, int sample, int chunk, const Body& body) {
  constexpr int kStripPixels = 32;
  for (int y = chunk * map.height / map.chunks; y < (chunk + 1) * map.height / map.chunks; ++y) {
    for (int x = 0; x < map.width; x += kStripPixels) {
      const int end = x + kStripPixels < map.width ? x + kStripPixels : map.width;
      for (int channel = 0; channel < map.channels; channel += kLanes)
        body(Strip{sample, y, x, end, channel});
    }
  }
}

/// Where a strip's row starts in a map with `stride` elements between pixels.
inline int64_t row_start(const Map& map, const Strip& strip, int64_t stride) {
  return (strip.sample * map.height + strip.y) * map.width * stride + strip.channel;
}

class Reader {
 public:
  Reader(const Source& source, const Strip& strip)
      : read_(source.read), stride_(source.stride), width_(source.width), gain_(source.gain) {
    const int64_t y = read_ == Read::kSame ? strip.y : read_ == Read::kSummed ? 2 * strip.y : strip.y / 2;
    if (source.data == nullptr || y >= source.height) return;
    row_ = static_cast<const float*>(source.data) + (strip.sample * source.height + y) * width_ * stride_ +
           strip.channel;
  }

  template <class Transform>
  [[gnu::always_inline]] Vector operator()(int64_t x, const Transform& transform) const {
    const auto at = [&](int64_t pixel) { return transform(Vector::loadu(row_ + pixel * stride_)); };
    if (row_ == nullptr) return {0.F};
    if (read_ == Read::kSame) return at(x);
    if (read_ == Read::kRepeated) return x / 2 < width_ ? at(x / 2) * gain_ : Vector(0.F);
    return (at(2 * x) + at(2 * x + 1) + at(width_ + 2 * x) + at(width_ + 2 * x + 1)) * gain_;
  }

  [[gnu::always_inline]] Vector operator()(int64_t x) const {
    return (*this)(x, [](Vector value) { return value; });
  }

 private:
  const float* row_ = nullptr;
  Read read_;
  int64_t stride_, width_;
  Vector gain_;
};

inline Vector coefficient(const Table& table, Plane plane, const Strip& strip) {
  return Vector::loadu(table.row(strip.sample, plane) + strip.channel);
}

inline Vector sigmoid(Vector z) { return Vector(1.F) / (Vector(1.F) + exp_of_negative(z)); }

inline void clear(const Sums& sums, int sample, int chunk) {
  float* both = sums.row(sample, chunk, 0);
  for (int c = 0; c < 2 * sums.channels; ++c) both[c] = 0;
}

inline void accumulate(const Sums& sums, const Strip& strip, int chunk, Vector first, Vector second) {
  float* row = sums.row(strip.sample, chunk, 0) + strip.channel;
  (Vector::loadu(row) + first).store(row);
  (Vector::loadu(row + sums.channels) + second).store(row + sums.channels);
}

[[gnu::flatten]] inline void add(const AddJob& job, int sample, int chunk) {
  if (job.sums.data) clear(job.sums, sample, chunk);
  for_each_strip(job.map, sample, chunk, [&](const Strip& strip) {
    const int64_t stride = job.map.channels, start = row_start(job.map, strip, stride);
    const auto* in = static_cast<const float*>(job.x);
    auto* out = static_cast<float*>(job.out);
    const Reader residual(job.residual, strip);
    const Vector bias = job.bias ? Vector::loadu(job.bias + strip.channel) : Vector(0.F);
    Vector sum(0.F), squares(0.F);
    for (int64_t x = strip.begin; x < strip.end; ++x) {
      Vector value = bias + residual(x);
      if (in) value = value + Vector::loadu(in + start + x * stride);
      if (out) value.store(out + start + x * stride);
      sum = sum + value;
      squares = fmadd(value, value, squares);
    }
    if (job.sums.data) accumulate(job.sums, strip, chunk, sum, squares);
  });
}

[[gnu::flatten]] inline void normalize(const NormalizeJob& job, int sample, int chunk) {
  for_each_strip(job.map, sample, chunk, [&](const Strip& strip) {
    const int64_t stride = job.out_stride;
    float* out = static_cast<float*>(job.out) + row_start(job.map, strip, stride);
    const Vector scale = coefficient(job.table, kScale, strip), shift = coefficient(job.table, kShift, strip);
    const auto activate = [&, silu = job.silu](Vector value) {
      const Vector z = fmadd(value, scale, shift);
      return silu ? z / (Vector(1.F) + exp_of_negative(z)) : z;
    };
    const Reader in(job.x, strip);
    for (int64_t x = strip.begin; x < strip.end; ++x) in(x, activate).store(out + x * stride);
  });
}

/// Leaves dz in dx: on a CPU, reading it back is cheaper than a second exponential.
[[gnu::flatten]] inline void gradient_sums(const GradientJob& job, int sample, int chunk) {
  clear(job.sums, sample, chunk);
  for_each_strip(job.map, sample, chunk, [&](const Strip& strip) {
    const int64_t stride = job.map.channels, start = row_start(job.map, strip, stride);
    const float* in = static_cast<const float*>(job.x) + start;
    float* dx = static_cast<float*>(job.dx) + start;
    const Vector scale = coefficient(job.table, kScale, strip), shift = coefficient(job.table, kShift, strip);
    const Reader dy(job.dy, strip);
    const bool silu = job.silu;
    Vector plain(0.F), weighted(0.F);
    for (int64_t x = strip.begin; x < strip.end; ++x) {
      const Vector value = Vector::loadu(in + x * stride);
      Vector dz = dy(x);
      if (silu) {
        const Vector z = fmadd(value, scale, shift), s = sigmoid(z);
        dz = dz * s * fmadd(z, Vector(1.F) - s, Vector(1.F));
      }
      dz.store(dx + x * stride);
      plain = plain + dz;
      weighted = fmadd(dz, value, weighted);
    }
    accumulate(job.sums, strip, chunk, plain, weighted);
  });
}

[[gnu::flatten]] inline void gradient(const GradientJob& job, int sample, int chunk) {
  for_each_strip(job.map, sample, chunk, [&](const Strip& strip) {
    const int64_t stride = job.map.channels, start = row_start(job.map, strip, stride);
    const float* in = static_cast<const float*>(job.x) + start;
    float* dx = static_cast<float*>(job.dx) + start;
    const Vector scale = coefficient(job.table, kScale, strip);
    const Vector factor = coefficient(job.table, kFactor, strip);
    const Vector offset = coefficient(job.table, kOffset, strip);
    const Reader carried(job.carried, strip);
    for (int64_t x = strip.begin; x < strip.end; ++x) {
      const Vector rest = fmadd(Vector::loadu(in + x * stride), factor, offset) + carried(x);
      fmadd(Vector::loadu(dx + x * stride), scale, rest).store(dx + x * stride);
    }
  });
}

}  // namespace ballast::CPU_CAPABILITY
