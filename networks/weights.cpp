#include "networks/weights.h"

#include <ATen/Context.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/randn.h>

#include <cmath>

namespace ballast {

Weights::Weights(const StateDict& state, Placement placement)
    : Weights([&state](const std::string& name, at::IntArrayRef) { return state.at(name); }, placement) {}

Weights Weights::operator/(const std::string& child) const {
  Weights result = *this;
  result.prefix_ += child + ".";
  return result;
}

Weights Weights::in_float32() const {
  Weights result = *this;
  result.placement_.precision = at::kFloat;
  return result;
}

at::Tensor Weights::take(const std::string& name, at::IntArrayRef shape) const {
  // The copy cuts the tie to a mapped file, which its owner may overwrite during a long run.
  return source_(prefix_ + name, shape)
      .to(placement_.device, at::kFloat, false, placement_.frozen, at::MemoryFormat::Contiguous);
}

Layout record_layout(const std::function<void(const Weights&)>& build) {
  Layout layout;
  const auto record = [&](const std::string& name, at::IntArrayRef shape) {
    layout[name] = shape.vec();
    return at::empty(shape, at::kMeta);
  };
  build(Weights(record, {.device = at::kMeta, .frozen = false}));
  return layout;
}

Weights random_weights(Placement placement) {
  const auto draw = [device = placement.device](const std::string& name, at::IntArrayRef shape) {
    auto values = at::randn(shape, device);
    if (shape.size() > 1) return values.mul_(std::sqrt(0.5 / static_cast<double>(values[0].numel())));
    return values.mul_(0.1).add_(name.ends_with("weight") ? 1 : 0);
  };
  return {draw, placement};
}

void configure_arithmetic(bool deterministic) {
  auto& context = at::globalContext();
  context.setAllowTF32CuDNN(false);
  context.setAllowTF32CuBLAS(false);
  context.setAllowFP16ReductionCuBLAS(false);
  context.setAllowBF16ReductionCuBLAS(false);
  context.setBenchmarkCuDNN(!deterministic);
  context.setDeterministicCuDNN(deterministic);
  context.setDeterministicAlgorithms(deterministic, false);
  context.setDeterministicFillUninitializedMemory(false);
}

}  // namespace ballast
