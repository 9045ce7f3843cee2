#include "metrics/frechet.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/linalg_eigh.h>
#include <ATen/ops/linspace.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "metrics/statistics.h"
#include "networks/ops/product.h"

namespace ballast::scoring {
namespace {

constexpr double kNullEigenvalue = 1e-15;  // Of the largest. The roots of rounding noise would add up.
constexpr int64_t kFeatureRowsAtOnce = 2048;
constexpr int64_t kSubsets = 15, kSmallestSubset = 5000;

struct Spectrum {
  at::Tensor values, vectors;
};

/// The positive eigenvalues of a symmetric matrix, rising, and their eigenvectors.
Spectrum positive_spectrum(const at::Tensor& matrix) {
  if (matrix.numel() == 0) return {matrix.flatten(), matrix};
  const auto [values, vectors] = at::linalg_eigh(matrix);
  const auto null = (values <= kNullEigenvalue * values.max().clamp_min(0)).sum().item<int64_t>();
  return {values.slice(0, null), vectors.slice(1, null)};
}

bool equal_but_for_rounding(const at::Tensor& a, const at::Tensor& b) {
  return (a - b).abs().max().item<double>() <= 1e-12 * b.abs().max().item<double>();
}

/// What tr A^½ loses when samples leave A = Σ v vᵀ, without another decomposition. Since
/// √a = (1/π) ∫ log(1 + a/t²) dt, it is an integral of log determinants, which a change of rank one or two
/// alters through q_ij(t) = v_iᵀ (A + t²)⁻¹ v_j alone. A derivative would be off by up to half when the
/// samples are not many more than the dimensions. The arguments are w = A^-½ v in A's eigenbasis.
class RootLoss {
 public:
  RootLoss(const at::Tensor& eigenvalues, at::ScalarType type) : roots_(eigenvalues.sqrt()) {
    // The trapezoid rule in log t, over the spectrum and a margin on each side.
    const double from = std::log(roots_.min().item<double>()) - kMargin;
    const double to = std::log(roots_.max().item<double>()) + kMargin;
    const auto t = at::linspace(from, to, kNodes, roots_.options()).exp();
    weights_ = t * ((to - from) / (kNodes - 1) / std::numbers::pi);
    damping_ = (eigenvalues.unsqueeze(1) / (eigenvalues.unsqueeze(1) + t.square())).to(type);
  }

  /// tr A^½ - tr (A - v vᵀ)^½. The part that is linear in q has a closed form and a long tail.
  [[nodiscard]] at::Tensor of_each(const at::Tensor& w) const {
    const auto squares = w.square();
    const auto q = form(squares).clamp_max(kAlmostOne);
    return squares.to(at::kDouble).mv(roots_) / 2 - ((-q).log1p() + q).mv(weights_);
  }

  /// The second difference for pairs of rows. `overlap` is 1/(N - 1): a sample that leaves moves the mean.
  [[nodiscard]] at::Tensor of_pairs(const at::Tensor& w, const at::Tensor& i, const at::Tensor& j,
                                    double overlap) const {
    const auto room = 1 - form(w.square()).clamp_max(kAlmostOne);
    const auto q = form(w.index_select(0, i).mul_(w.index_select(0, j))) + overlap;
    const auto shared = (q.square() / (room.index_select(0, i) * room.index_select(0, j)));
    return ((-shared.clamp_max(kAlmostOne)).log1p() - std::log1p(-overlap * overlap)).mv(weights_);
  }

 private:
  static constexpr int64_t kNodes = 32;
  static constexpr double kMargin = 5, kAlmostOne = 1 - 1e-6;

  [[nodiscard]] at::Tensor form(const at::Tensor& products) const {
    return product(products, damping_).to(at::kDouble);
  }

  at::Tensor roots_, weights_, damping_;
};

}  // namespace

Frechet::Frechet(Statistics reference) : reference_(std::move(reference)) {
  const auto [values, vectors] = positive_spectrum(reference_.covariance);
  root_ = vectors * values.sqrt();
}

double Frechet::distance(const Statistics& samples, const at::Tensor& eigenvalues) const {
  if (equal_but_for_rounding(samples.mean, reference_.mean) &&
      equal_but_for_rounding(samples.covariance, reference_.covariance)) {
    return 0;
  }
  const auto value = (samples.mean - reference_.mean).square().sum() + samples.covariance.trace() +
                     reference_.covariance.trace() - 2 * eigenvalues.sqrt().sum();
  return std::max(0.0, value.item<double>());
}

double Frechet::distance(const Statistics& samples) const {
  return distance(samples, positive_spectrum(root_.t().mm(samples.covariance).mm(root_)).values);
}

Jackknife Frechet::jackknife(const at::Tensor& features, int64_t strata) const {
  const auto n = static_cast<double>(features.size(0));
  const auto samples = statistics_of(features);
  const auto [eigenvalues, eigenvectors] = positive_spectrum(root_.t().mm(samples.covariance).mm(root_));
  Jackknife result{.value = distance(samples, eigenvalues)};
  if (n == 2) result.resolution = result.value;  // Two samples mirror each other and show no spread.

  // Where a sample spans a direction almost alone, q is so near 1 that float32 would lose 1 - q.
  const auto type = features.size(0) < 2 * features.size(1) ? at::kDouble : at::kFloat;
  const auto mean = samples.mean.to(type);
  const auto shift = (samples.mean - reference_.mean).to(type);
  const auto whitening = (root_.mm(eigenvectors) * eigenvalues.rsqrt() * (std::sqrt(n) / (n - 1))).to(type);
  std::optional<RootLoss> loss;
  if (eigenvalues.numel() > 0) loss.emplace(eigenvalues, type);

  std::vector<at::Tensor> first;
  for (const auto& part : features.split(kFeatureRowsAtOnce)) {
    const auto centred = part - mean;
    first.push_back(centred.add(shift, 2).mul_(centred).sum(1).to(at::kDouble) / (n - 1));
    if (loss) first.back() -= 2 * loss->of_each(product(centred, whitening));
  }
  result.first = at::cat(first).cpu();

  if (loss) {  // The mean's term and the trace have second differences that cancel.
    const PairProbe probe(features, strata);
    const auto w = product(probe.rows - mean, whitening);
    probe.complete(result, -2 * loss->of_pairs(w, probe.left, probe.right, 1 / (n - 1)));
  }
  return result;
}

Jackknife Frechet::extrapolate(const at::Tensor& features) const {
  const int64_t count = features.size(0);
  const auto sizes = at::linspace(std::min(kSmallestSubset, count / 2), count, kSubsets, at::kDouble).round();
  // The least-squares intercept is a weighted sum of the distances, and so is each sample's effect on it.
  const auto x = sizes.reciprocal(), centred = x - x.mean();
  const auto weights = 1.0 / kSubsets - x.mean() * centred / centred.square().sum();

  Jackknife result{.first = at::zeros({count}, at::kDouble)};
  for (int64_t k = 0; k < kSubsets; ++k) {
    const auto chosen = shuffle_of(features, k + 1).slice(0, 0, sizes[k].item<int64_t>());
    const auto subset = jackknife(features.index_select(0, chosen.to(features.device())), 0);
    const auto weight = weights[k].item<double>();
    result.value += weight * subset.value;
    result.first.index_add_(0, chosen, influence_of(subset, 0), weight);
  }
  return result;
}

}  // namespace ballast::scoring
