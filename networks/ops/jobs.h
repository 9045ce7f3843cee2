// The passes over memory that the fused ops are made of, as plain data for either back end.
// Maps are [batch, height, width, channels]. Tables and sums are float32.
#pragma once

#include <cmath>
#include <cstdint>

#include "networks/ops/portable.h"

namespace ballast {

inline constexpr int kGroups = 32;

/// The map that a pass walks. Each sample is cut into `chunks`, in a way that ignores the batch size.
struct Map {
  int batch, height, width, channels, chunks;
};

/// How a source is read while a map is walked: pixel for pixel, 2x2 summed, or repeated 2x2.
enum class Read { kSame, kSummed, kRepeated };

struct Source {
  const void* data = nullptr;  ///< Null reads as zero.
  int height = 0, width = 0;
  int stride = 0;  ///< Elements between pixels.
  float gain = 1;
  Read read = Read::kSame;
};

/// A [batch, planes, stride] table of coefficients per sample and channel.
struct Table {
  float* data = nullptr;
  int planes = 0, stride = 0;

  [[nodiscard]] BALLAST_PORTABLE float* row(int64_t sample, int plane) const {
    return data + (sample * planes + plane) * stride;
  }
};

/// The planes of a norm's table: its output is scale * x + shift. The last two are the part of its gradient
/// that comes through the group's mean and deviation, factor * x + offset.
enum Plane { kScale, kShift, kCentre, kInverseDeviation, kFactor, kOffset, kPlanes };

/// Two sums per sample, chunk and channel: [batch, chunks, 2, channels].
struct Sums {
  float* data = nullptr;
  int chunks = 0, channels = 0;

  [[nodiscard]] BALLAST_PORTABLE float* row(int64_t sample, int chunk, int which) const {
    return data + ((sample * chunks + chunk) * 2 + which) * channels;
  }
};

/// out = x + bias + residual, with its sums and sums of squares. Any input or output may be null.
struct AddJob {
  Map map;
  const void* x;
  const float* bias;
  Source residual;
  void* out;
  Sums sums;
};

/// out = read(activation(scale * x + shift)). It walks the output.
struct NormalizeJob {
  Map map;
  Source x;
  Table table;
  bool silu;
  void* out;
  int out_stride;
};

/// With dz the gradient at the activation's input, a first pass sums dz and dz * x, and a second forms
/// dx = scale * dz + factor * x + offset + carried. The first may use dx as scratch.
struct GradientJob {
  Map map;
  const void* x;
  Source dy, carried;
  Table table;
  bool silu;
  Sums sums;
  void* dx;
};

struct Pair {
  double first = 0, second = 0;
};

/// The sums of one or two maps, seen as those of their concatenation.
struct GroupSums {
  Sums left, right;
  int batch, pixels;

  [[nodiscard]] BALLAST_PORTABLE int group_size() const { return (left.channels + right.channels) / kGroups; }
  [[nodiscard]] BALLAST_PORTABLE int chunks() const {
    return left.chunks > right.chunks ? left.chunks : right.chunks;
  }
  [[nodiscard]] BALLAST_PORTABLE double count() const { return static_cast<double>(group_size()) * pixels; }
  [[nodiscard]] BALLAST_PORTABLE Pair at(int sample, int chunk, int channel) const {
    const Sums side = channel < left.channels ? left : right;
    if (chunk >= side.chunks) return {};
    if (channel >= left.channels) channel -= left.channels;
    return {side.row(sample, chunk, 0)[channel], side.row(sample, chunk, 1)[channel]};
  }
};

// A back end adds up a job's `term` over each group, and calls `finish` for each of the group's channels.

/// Fills a norm's table from the sums of its input.
struct StatisticsJob {
  GroupSums sums;
  float epsilon;
  const float *gamma, *beta;
  Table offset;      ///< What x still lacks. May be null.
  Table modulation;  ///< Scales, then shifts. May be null.
  Table table;

  [[nodiscard]] BALLAST_PORTABLE Pair term(int sample, int chunk, int c) const {
    const Pair raw = sums.at(sample, chunk, c);
    const double lacking = offset.data ? offset.row(sample, 0)[c] : 0;
    const double total = chunk == 0 ? lacking * sums.pixels : 0;
    return {raw.first + total, raw.second + lacking * (2 * raw.first + total)};
  }

  BALLAST_PORTABLE void finish(int sample, int c, Pair total) const {
    const double mean = total.first / sums.count();
    const double variance = total.second / sums.count() - mean * mean;
    const auto inverse = static_cast<float>(1 / sqrt((variance < 0 ? 0 : variance) + epsilon));
    const float gain = modulation.data ? 1 + modulation.row(sample, 0)[c] : 1;
    const float lift = modulation.data ? modulation.row(sample, 0)[table.stride + c] : 0;
    const auto centre = static_cast<float>(mean - (offset.data ? offset.row(sample, 0)[c] : 0));
    const float scale = inverse * gamma[c] * gain;
    table.row(sample, kScale)[c] = scale;
    table.row(sample, kShift)[c] = beta[c] * gain + lift - centre * scale;
    table.row(sample, kCentre)[c] = centre;
    table.row(sample, kInverseDeviation)[c] = inverse;
  }
};

/// Completes a norm's table from the sums of a `GradientJob`.
struct GradientStatisticsJob {
  GroupSums sums;
  Table table;

  [[nodiscard]] BALLAST_PORTABLE Pair term(int sample, int chunk, int c) const {
    const Pair raw = sums.at(sample, chunk, c);
    const double scale = table.row(sample, kScale)[c];
    return {scale * raw.first, scale * (raw.second - table.row(sample, kCentre)[c] * raw.first)};
  }

  BALLAST_PORTABLE void finish(int sample, int c, Pair total) const {
    const double inverse = table.row(sample, kInverseDeviation)[c];
    const double factor = -total.second / sums.count() * inverse * inverse;
    table.row(sample, kFactor)[c] = static_cast<float>(factor);
    table.row(sample, kOffset)[c] =
        static_cast<float>(-total.first / sums.count() - factor * table.row(sample, kCentre)[c]);
  }
};

}  // namespace ballast
