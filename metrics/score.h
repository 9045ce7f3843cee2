#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "metrics/extractor.h"
#include "metrics/share.h"

namespace ballast {

/// `kAdm` has that suite's two quirks: half-precision distances, and Inception Score splits in file order.
enum class Protocol { kExact, kAdm };

/// A mean [d] and a covariance [d, d], as an ADM npz stores them. Undefined where there are none.
struct Statistics {
  at::Tensor mean, covariance;
};

/// One side of a comparison. Stored statistics, where present, feed FID and sFID instead of the activations.
struct Population {
  Activations activations;  ///< Undefined for statistics alone.
  Statistics pool, spatial;
  at::Tensor
      labels;  ///< int64 [N] on the CPU: the class that each sample should show. Undefined: no accuracy.
  int64_t strata = 0;  ///< The class count if sample i has class i modulo it; 0 for independent draws.
};

/// A metric with its 95% interval: for its mean over seeds at this sample count, with the reference fixed.
struct Estimate {
  std::string metric;
  double value = 0, low = 0, high = 0;  ///< The bounds are NaN for samples given as statistics alone.
  at::Tensor influence;  ///< float64 [N] on the CPU: each sample's part in the value, for paired differences.
  /// The smallest change that the samples could show, such as 1/N for a proportion. It keeps an interval
  /// open where all samples agree. `influence` is centred, and scaled so that its squares sum to the
  /// variance.
  double resolution = 0;
};

struct Scores {
  std::vector<Estimate> estimates;
  std::vector<std::string> notes;  ///< What was left out and why, and what fed which metric.
};

struct ScoreOptions {
  bool fid_infinity = false;  ///< Adds FID extrapolated to infinite samples, at the cost of 15 more FIDs.
  int64_t block = 0;  ///< Points per side of a block of distances; 0 suits the device. Alike on all workers.
  std::optional<at::Device> device;  ///< Where to work. By default, where the reference is.
};

/// Scores samples against one reference, whose own share of the work is done once.
/// Every worker of `share` makes the same calls with the same data, and gets the same result.
class Scorer {
 public:
  Scorer(Population reference, Protocol protocol, Share share = {}, ScoreOptions options = {});
  ~Scorer();
  [[nodiscard]] Scores score(const Population& samples) const;

 private:
  struct Prepared;
  std::unique_ptr<Prepared> prepared_;
};

}  // namespace ballast
