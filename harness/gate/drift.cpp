#include "harness/gate/drift.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "formats/digest.h"

namespace ballast {
namespace {

constexpr int64_t kSums = Fingerprints::kSums;

/// Committed baselines depend on these signs. The standard fixes the generator's output.
void add_image(Fingerprints& prints, const at::Tensor& image) {
  const auto* bytes = image.const_data_ptr<uint8_t>();
  prints.values_per_image = image.numel();
  prints.digests.push_back(
      sha256({reinterpret_cast<const char*>(bytes), static_cast<size_t>(image.numel())}).substr(0, 8));
  const auto sums = prints.sums.insert(prints.sums.end(), kSums, 0);
  std::mt19937 random(prints.values_per_image);
  for (int64_t i = 0; i < image.numel(); ++i) sums[i % kSums] += random() % 2 == 0 ? bytes[i] : -bytes[i];
}

/// Between image i of `a` and image i + `shift` of `b`.
double rms_between(const Fingerprints& a, const Fingerprints& b, int64_t shift) {
  double squares = 0;
  for (size_t i = 0; i < a.sums.size(); ++i) {
    const auto other = b.sums[(i + shift * kSums) % b.sums.size()];
    squares += std::pow(static_cast<double>(a.sums[i]) - static_cast<double>(other), 2);
  }
  return std::sqrt(squares / static_cast<double>(a.digests.size()) / static_cast<double>(a.values_per_image));
}

}  // namespace

Fingerprints take_fingerprints(ImageSource& images) {
  Fingerprints prints;
  for (const auto& run : images.read(0, std::min(images.size(), Fingerprints::kImages))) {
    for (const auto& image : run.unbind()) add_image(prints, image.contiguous());
  }
  return prints;
}

std::optional<Drift> measure_drift(const Fingerprints& before, const Fingerprints& after) {
  if (before.digests.empty() || before.digests.size() != after.digests.size() ||
      before.values_per_image != after.values_per_image)
    return std::nullopt;
  Drift drift{std::ssize(before.digests), 0, rms_between(before, after, 0), rms_between(before, before, 1)};
  for (int64_t i = 0; i < drift.images; ++i) drift.identical += before.digests[i] == after.digests[i];
  return drift;
}

}  // namespace ballast
