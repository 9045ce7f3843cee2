#pragma once

#include <cstdint>
#include <string>
#include <vector>

/// The graph of the FID Inception (2015-12-05), in the names of its PyTorch weight file.
namespace ballast::inception {

/// A convolution, a batch norm and a ReLU.
struct Unit {
  std::string name;
  int64_t channels, height = 1, width = 1, stride = 1;
  bool padded = true;
};

/// All are 3×3. The average leaves padding out of its divisor.
enum class Pooling { kNone, kAverage, kMax, kMaxHalving };

/// A pool, then `units` in turn, then the units of `fork` side by side.
struct Branch {
  std::vector<Unit> units, fork;
  Pooling pool = Pooling::kNone;
};

/// Branches whose outputs are concatenated. A unit's full name is `prefix` and its own.
struct Stage {
  std::string prefix;
  std::vector<Branch> branches;
};

std::vector<Stage> stages();

}  // namespace ballast::inception
