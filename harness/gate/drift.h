// How far a row's images have moved, from a few numbers for each image.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "formats/image_source.h"

namespace ballast {

/// Stands in for a row's first images. Empty where they could not be read.
struct Fingerprints {
  static constexpr int64_t kImages = 128, kSums = 16;

  int64_t values_per_image = 0;
  std::vector<std::string> digests;
  /// `kSums` for each image: its bytes, dealt out and added up with fixed random signs. In expectation, two
  /// images' sums are as far apart as the images.
  std::vector<int64_t> sums;
};

Fingerprints take_fingerprints(ImageSource& images);

struct Drift {
  int64_t images = 0, identical = 0;
  double rms = 0;            ///< Of the difference between counterparts, in grey levels out of 255.
  double unrelated_rms = 0;  ///< The same between different samples, for scale.
};

/// Nothing if a side has no fingerprints, or the images differ in size.
std::optional<Drift> measure_drift(const Fingerprints& before, const Fingerprints& after);

}  // namespace ballast
