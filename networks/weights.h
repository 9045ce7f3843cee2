#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <string>

#include "networks/layout.h"

namespace ballast {

/// Where and how a network runs.
struct Placement {
  at::Device device = at::kCPU;
  at::ScalarType precision = at::kFloat;
  /// A frozen network copies its weights, and differentiates its input alone. Any other refers to the tensors
  /// that it was given, and differentiates those too.
  bool frozen = true;
  bool plain = false;  ///< Runs each op's ATen form, against which the fused one is checked.

  /// In which feature maps are held. A CPU samples in float32 whatever the precision, and rounds where a GPU
  /// would store: its own 16-bit kernels are far slower.
  [[nodiscard]] at::ScalarType dtype() const { return device.is_cpu() && frozen ? at::kFloat : precision; }
  /// A feature map or a weight, rounded to `precision` and held in `dtype`. Its gradient is rounded too.
  [[nodiscard]] at::Tensor stored(const at::Tensor& values) const { return values.to(precision).to(dtype()); }
  /// The CPU's fused ops are float32 only, and a GPU's are for frozen networks only.
  [[nodiscard]] bool fused() const {
    return !plain && (device.is_cpu() ? dtype() == at::kFloat : device.is_cuda() && frozen);
  }
};

/// Hands a network's layers their tensors by state-dict name.
class Weights {
 public:
  using Source = std::function<at::Tensor(const std::string& name, at::IntArrayRef shape)>;

  Weights(Source source, Placement placement) : source_(std::move(source)), placement_(placement) {}
  /// `state` must fit the network's layout, and outlive this object.
  Weights(const StateDict& state, Placement placement);

  /// The weights of a child module.
  Weights operator/(const std::string& child) const;
  Weights operator/(size_t child) const { return *this / std::to_string(child); }
  /// For a layer that stays in float32 whatever the precision.
  [[nodiscard]] Weights in_float32() const;

  /// In float32 on the device.
  [[nodiscard]] at::Tensor take(const std::string& name, at::IntArrayRef shape) const;
  [[nodiscard]] const Placement& placement() const { return placement_; }

 private:
  Source source_;
  Placement placement_;
  std::string prefix_;
};

/// The tensors that `build` asks for. No memory is spent on them.
Layout record_layout(const std::function<void(const Weights&)>& build);

template <class Network, class Config>
Layout layout_of(const Config& config) {
  return record_layout([&](const Weights& weights) { const Network network(config, weights); });
}

/// Weights of a realistic size, none of them zero, for timing and self-checks.
Weights random_weights(Placement placement);

/// Makes float32 mean float32 on a GPU, and picks either the fastest or repeatable library kernels.
void configure_arithmetic(bool deterministic);

}  // namespace ballast
