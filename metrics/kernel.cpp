#include "metrics/kernel.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <cmath>

namespace ballast::scoring {
namespace {

/// In place.
at::Tensor kernel(const at::Tensor& products, int64_t width) { return products.div_(width).add_(1).pow_(3); }

}  // namespace

KernelSums::KernelSums(const Points& points, const Points& others)
    : width_(points.features.size(1)),
      units_(at::zeros({points.size()}, points.features.options().dtype(at::kLong))) {
  const auto largest = kernel(points.norms.max().maximum(others.norms.max()), width_).item<double>();
  unit_ = std::ldexp(1.0, std::ilogb(largest * static_cast<double>(others.size())) - 60);
}

void KernelSums::add(Span points, const at::Tensor& sums) {
  points.of(units_).add_(sums.to(at::kDouble).div_(unit_).round_().to(at::kLong));
}

void KernelSums::add_within(const Block& block) {
  auto values = kernel(block.scratch.copy_(block.products), width_);
  if (block.rows.first == block.columns.first) {
    values.diagonal().zero_();
  } else {
    add(block.columns, values.sum(0));
  }
  add(block.rows, values.sum(1));
}

void KernelSums::add_columns(const Block& block) {
  add(block.columns, kernel(block.scratch.copy_(block.products), width_).sum(0));
}

at::Tensor KernelSums::finish(const Share& share) {
  share.sum(units_);
  return units_.to(at::kCPU, at::kDouble) * unit_;
}

Jackknife kernel_distance(const at::Tensor& features, const at::Tensor& within, const at::Tensor& across,
                          const at::Tensor& within_reference, int64_t strata) {
  const auto n = static_cast<double>(within.size(0)), m = static_cast<double>(within_reference.size(0));
  const auto among = within / (n * (n - 1)), between = across / (n * m);
  const auto value = among.sum() + within_reference.sum() / (m * (m - 1)) - 2 * between.sum();

  const PairProbe probe(features, strata);
  const auto products = probe.rows.mm(probe.rows.t()).index({probe.left, probe.right}).to(at::kDouble);
  Jackknife result{.value = value.item<double>(), .first = 2 * (among - between)};
  probe.complete(result, kernel(products, features.size(1)) * (2 / (n * (n - 1))));
  return result;
}

}  // namespace ballast::scoring
