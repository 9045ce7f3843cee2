// The passes of jobs.h on a GPU. A block does one chunk of one sample; a thread keeps to eight channels.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <type_traits>

#include "networks/ops/jobs.h"

namespace ballast::cuda {

constexpr int kLanes = 8;
constexpr int kThreads = 256;
/// Pixels whose loads a thread starts before it uses any: the passes are bound by bytes in flight.
constexpr int kInFlight = 4;

template <class T>
struct alignas(16) Pack {
  T v[kLanes];
};
using Floats = Pack<float>;

__device__ inline int first_channel() { return threadIdx.x * kLanes; }

template <class T>
__device__ Pack<T> load(const void* base, size_t pixel, int stride) {
  Pack<T> pack;
  const auto* from =
      reinterpret_cast<const uint4*>(static_cast<const T*>(base) + pixel * stride + first_channel());
  for (int i = 0; i < sizeof(pack) / sizeof(uint4); ++i) reinterpret_cast<uint4*>(&pack)[i] = from[i];
  return pack;
}

template <class T>
__device__ void store(void* base, size_t pixel, int stride, const Floats& values) {
  Pack<T> pack;
  for (int i = 0; i < kLanes; ++i) pack.v[i] = T(values.v[i]);
  auto* to = reinterpret_cast<uint4*>(static_cast<T*>(base) + pixel * stride + first_channel());
  for (int i = 0; i < sizeof(pack) / sizeof(uint4); ++i) to[i] = reinterpret_cast<const uint4*>(&pack)[i];
}

__device__ inline Floats coefficient(const Table& table, Plane plane) {
  return load<float>(table.row(blockIdx.y, plane), 0, 0);
}

/// The source pixels behind one pixel of the map, loaded but not yet used.
template <class T, Read kRead>
struct Taps {
  static constexpr int kCount = kRead == Read::kSummed ? 4 : 1;
  Pack<T> taps[kCount] = {};

  Taps() = default;
  __device__ Taps(const Source& source, const Map& map, int p) {
    if (source.data == nullptr) return;
    if constexpr (kRead == Read::kRepeated) {
      const int y = p / map.width / 2, x = p % map.width / 2;
      if (y >= source.height || x >= source.width) return;
      p = y * source.width + x;
    } else if constexpr (kRead == Read::kSummed) {
      p = 2 * (p / map.width * source.width + p % map.width);
    }
    const size_t first = size_t(blockIdx.y) * source.height * source.width + p;
    for (int tap = 0; tap < kCount; ++tap) {
      taps[tap] = load<T>(source.data, first + tap / 2 * source.width + tap % 2, source.stride);
    }
  }

  template <class Transform>
  __device__ float value(const Source& source, int lane, Transform transform) const {
    float sum = transform(float(taps[0].v[lane]));
    for (int tap = 1; tap < kCount; ++tap) sum += transform(float(taps[tap].v[lane]));
    return kRead == Read::kSame ? sum : sum * source.gain;
  }
  __device__ float value(const Source& source, int lane) const {
    return value(source, lane, [](float x) { return x; });
  }
};

/// Calls use(pixel, fetch(p, pixel)) for this thread's pixels; p counts within the sample.
template <Read kRead, class Fetch, class Use>
__device__ void for_each_pixel(const Map& map, Fetch fetch, Use use) {
  constexpr int kAhead = kRead == Read::kSummed ? 1 : kInFlight;
  const int pixels = map.height * map.width, per_chunk = (pixels + map.chunks - 1) / map.chunks;
  const int end = min(pixels, int(blockIdx.x + 1) * per_chunk), step = blockDim.y;
  const size_t sample = size_t(blockIdx.y) * pixels;
  for (int p = blockIdx.x * per_chunk + threadIdx.y; p < end; p += kAhead * step) {
    decltype(fetch(0, 0)) fetched[kAhead];
#pragma unroll
    for (int i = 0; i < kAhead; ++i) {
      if (p + i * step < end) fetched[i] = fetch(p + i * step, sample + p + i * step);
    }
#pragma unroll
    for (int i = 0; i < kAhead; ++i) {
      if (p + i * step < end) use(sample + p + i * step, fetched[i]);
    }
  }
}

__device__ inline void write_sums(const Sums& sums, const Floats& first, const Floats& second) {
  __shared__ Floats tile[2 * kThreads];
  tile[2 * threadIdx.y * blockDim.x + threadIdx.x] = first;
  tile[(2 * threadIdx.y + 1) * blockDim.x + threadIdx.x] = second;
  __syncthreads();
  const auto* rows = reinterpret_cast<const float*>(tile);
  const int both = 2 * sums.channels;
  for (int c = threadIdx.y * blockDim.x + threadIdx.x; c < both; c += blockDim.x * blockDim.y) {
    float sum = 0;
    for (int row = 0; row < blockDim.y; ++row) sum += rows[row * both + c];
    sums.row(blockIdx.y, blockIdx.x, 0)[c] = sum;
  }
}

__device__ inline float sigmoid(float z) { return __fdividef(1.f, 1.f + __expf(-z)); }

__device__ inline float slope(float z, bool silu) {
  const float s = sigmoid(z);
  return silu ? s * fmaf(z, 1.f - s, 1.f) : 1.f;
}

template <class T, Read kRead>
struct Inputs {
  Pack<T> x;
  Taps<T, kRead> source;
  Taps<T, Read::kSame> carried;
};

template <class T, Read kRead>
__global__ void __launch_bounds__(kThreads) add(const AddJob job) {
  const Floats bias = job.bias ? load<float>(job.bias, 0, 0) : Floats{};
  Floats sum{}, squares{};
  const auto fetch = [&](int p, size_t pixel) {
    return Inputs<T, kRead>{job.x ? load<T>(job.x, pixel, job.map.channels) : Pack<T>{},
                            {job.residual, job.map, p}};
  };
  for_each_pixel<kRead>(job.map, fetch, [&](size_t pixel, const Inputs<T, kRead>& in) {
    Floats out;
    for (int i = 0; i < kLanes; ++i) {
      out.v[i] = float(in.x.v[i]) + bias.v[i] + in.source.value(job.residual, i);
      sum.v[i] += out.v[i];
      squares.v[i] += out.v[i] * out.v[i];
    }
    if (job.out) store<T>(job.out, pixel, job.map.channels, out);
  });
  if (job.sums.data) write_sums(job.sums, sum, squares);
}

template <class T, Read kRead>
__global__ void __launch_bounds__(kThreads) normalize(const NormalizeJob job) {
  const Floats scale = coefficient(job.table, kScale), shift = coefficient(job.table, kShift);
  const auto fetch = [&](int p, size_t) { return Taps<T, kRead>(job.x, job.map, p); };
  for_each_pixel<kRead>(job.map, fetch, [&](size_t pixel, const Taps<T, kRead>& in) {
    Floats out;
    for (int i = 0; i < kLanes; ++i) {
      out.v[i] = in.value(job.x, i, [&](float x) {
        const float z = fmaf(x, scale.v[i], shift.v[i]);
        return job.silu ? z * sigmoid(z) : z;
      });
    }
    store<T>(job.out, pixel, job.out_stride, out);
  });
}

template <class T, Read kRead>
__global__ void __launch_bounds__(kThreads) gradient_sums(const GradientJob job) {
  const Floats scale = coefficient(job.table, kScale), shift = coefficient(job.table, kShift);
  Floats plain{}, weighted{};
  const auto fetch = [&](int p, size_t pixel) {
    return Inputs<T, kRead>{load<T>(job.x, pixel, job.map.channels), {job.dy, job.map, p}};
  };
  for_each_pixel<kRead>(job.map, fetch, [&](size_t, const Inputs<T, kRead>& in) {
    for (int i = 0; i < kLanes; ++i) {
      const float x = float(in.x.v[i]);
      const float dz = in.source.value(job.dy, i) * slope(fmaf(x, scale.v[i], shift.v[i]), job.silu);
      plain.v[i] += dz;
      weighted.v[i] += dz * x;
    }
  });
  write_sums(job.sums, plain, weighted);
}

template <class T, Read kRead>
__global__ void __launch_bounds__(kThreads) gradient(const GradientJob job) {
  const Floats scale = coefficient(job.table, kScale), shift = coefficient(job.table, kShift);
  const Floats factor = coefficient(job.table, kFactor), offset = coefficient(job.table, kOffset);
  const auto fetch = [&](int p, size_t pixel) {
    return Inputs<T, kRead>{
        load<T>(job.x, pixel, job.map.channels), {job.dy, job.map, p}, {job.carried, job.map, p}};
  };
  for_each_pixel<kRead>(job.map, fetch, [&](size_t pixel, const Inputs<T, kRead>& in) {
    Floats out;
    for (int i = 0; i < kLanes; ++i) {
      const float x = float(in.x.v[i]);
      const float dz = in.source.value(job.dy, i) * slope(fmaf(x, scale.v[i], shift.v[i]), job.silu);
      out.v[i] = scale.v[i] * dz + fmaf(x, factor.v[i], offset.v[i]) + in.carried.value(job.carried, i);
    }
    store<T>(job.dx, pixel, job.map.channels, out);
  });
}

/// A warp does one group of one sample where the sums are few; otherwise a block does.
template <class Job>
__global__ void __launch_bounds__(kThreads) reduce_groups(const Job job) {
  __shared__ double2 warps[kThreads / 32];
  const int size = job.sums.group_size(), sample = blockIdx.y;
  const int first = (blockIdx.x * blockDim.y + threadIdx.y) * size;
  double2 total{};
  for (int j = threadIdx.x; j < size * job.sums.chunks(); j += blockDim.x) {
    const Pair term = job.term(sample, j / size, first + j % size);
    total.x += term.first;
    total.y += term.second;
  }
  for (int distance = 16; distance > 0; distance /= 2) {
    total.x += __shfl_xor_sync(~0U, total.x, distance);
    total.y += __shfl_xor_sync(~0U, total.y, distance);
  }
  if (blockDim.x > 32) {
    if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = total;
    __syncthreads();
    total = {};
    for (const double2& part : warps) total = {total.x + part.x, total.y + part.y};
  }
  for (int c = threadIdx.x; c < size; c += blockDim.x) job.finish(sample, first + c, {total.x, total.y});
}

}  // namespace ballast::cuda
