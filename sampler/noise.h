// A sample's noise depends on the seed, its index and the draw alone. docs/method.md defines it.
#pragma once

#include <cmath>
#include <cstdint>

#include "networks/ops/portable.h"

namespace ballast {

struct Words {
  uint32_t w[4];
};

/// Philox4x32-10 (Salmon et al., 2011).
BALLAST_PORTABLE Words philox(Words counter, uint64_t seed) {
  auto key0 = static_cast<uint32_t>(seed), key1 = static_cast<uint32_t>(seed >> 32);
  for (int round = 0; round < 10; ++round, key0 += 0x9E3779B9, key1 += 0xBB67AE85) {
    const uint64_t a = uint64_t{0xD2511F53} * counter.w[0], b = uint64_t{0xCD9E8D57} * counter.w[2];
    counter = {{static_cast<uint32_t>(b >> 32) ^ counter.w[1] ^ key0, static_cast<uint32_t>(b),
                static_cast<uint32_t>(a >> 32) ^ counter.w[3] ^ key1, static_cast<uint32_t>(a)}};
  }
  return counter;
}

/// One image of noise for each sample. Draw 0 is the start, and draw n is step n.
struct Draw {
  uint64_t seed = 0;
  uint32_t draw = 0;
  uint32_t stream = 0;

  /// Elements 4j to 4j + 3. Computed in float64, so that every device rounds to the same float32.
  BALLAST_PORTABLE void normals(uint32_t index, uint32_t j, float (&out)[4]) const {
    const Words words = philox({{j, draw, index, stream}}, seed);
    for (int pair = 0; pair < 4; pair += 2) {
      const double radius = sqrt(-2 * log(((words.w[pair] >> 9) + 0.5) / (1 << 23)));
      const double angle = 6.283185307179586 * (((words.w[pair + 1] >> 9) + 0.5) / (1 << 23));
      out[pair] = static_cast<float>(radius * cos(angle));
      out[pair + 1] = static_cast<float>(radius * sin(angle));
    }
  }
};

}  // namespace ballast
