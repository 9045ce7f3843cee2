#pragma once

#include <ATen/cpu/vec/vec.h>

#include <cstdint>

namespace ballast::CPU_CAPABILITY {

using Vector = at::vec::Vectorized<float>;
inline constexpr int kLanes = Vector::size();

/// In place of std::min, whose one linked copy might be that of a wider instruction set.
inline int64_t lesser(int64_t a, int64_t b) { return a < b ? a : b; }

}  // namespace ballast::CPU_CAPABILITY
