#pragma once

#include <ATen/core/Tensor.h>

namespace ballast {

/// A feature map, [N, H, W, C]. The op that writes it also adds up each channel, so that a norm needs no pass
/// of its own.
struct Features {
  at::Tensor values;
  at::Tensor sums;  ///< Undefined if not yet known.
};

/// 2x2 average pooling, or nearest-neighbour enlargement by two.
enum class Resample { kNone, kHalve, kDouble };

/// Differentiable, in plain ATen.
at::Tensor resample(const at::Tensor& values, Resample how);

inline at::Tensor channels_first(const at::Tensor& values) { return values.permute({0, 3, 1, 2}); }
inline at::Tensor channels_last(const at::Tensor& images) { return images.permute({0, 2, 3, 1}); }

}  // namespace ballast
