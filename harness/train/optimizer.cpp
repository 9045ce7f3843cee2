#include "harness/train/optimizer.h"

#include <ATen/ops/stack.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <cmath>

#include "networks/torch_internals.h"

namespace ballast {
namespace {

constexpr double kBeta1 = 0.9, kBeta2 = 0.999, kEpsilon = 1e-8;

/// Each tensor is aligned as one of its own would be, which GPU libraries reward.
int64_t padded_size(const std::vector<int64_t>& shape) {
  constexpr int64_t kAlignment = 64;
  return (c10::multiply_integers(shape) + kAlignment - 1) / kAlignment * kAlignment;
}

/// Tensor by tensor, since one float32 sum of half a billion squares would lose digits.
double norm_of(const StateDict& tensors) {
  std::vector<at::Tensor> list;
  for (const auto& [name, tensor] : tensors) list.push_back(tensor);
  return at::stack(norms_of(list)).norm().item<double>();
}

}  // namespace

Packed::Packed(const Layout& layout, at::Device device) {
  int64_t size = 0;
  for (const auto& [name, shape] : layout) size += padded_size(shape);
  all = at::zeros(size, device);
  for (int64_t first = 0; const auto& [name, shape] : layout) {
    named[name] = all.narrow(0, first, c10::multiply_integers(shape)).view(shape);
    first += padded_size(shape);
  }
}

Optimizer::Optimizer(const OptimizerSettings& settings, const Layout& layout, at::Device device)
    : settings_(settings),
      weights_(layout, device),
      gradient_(layout, device),
      first_moment_(layout, device),
      second_moment_(layout, device),
      average_(settings.ema > 0 ? Packed(layout, device) : Packed()) {
  for (const auto& [name, weight] : weights_.named) {
    leaves_[name] = weight.variable_data().requires_grad_();
    leaves_[name].mutable_grad() = gradient_.named.at(name);
  }
}

void Optimizer::start_from(const StateDict& weights) {
  for (const auto& [name, tensor] : weights_.named) tensor.copy_(weights.at(name));
  if (average_.all.defined()) average_.all.copy_(weights_.all);
}

StateDict Optimizer::state() const {
  StateDict state;
  for (const auto& [prefix, part] : {std::pair{"model.", &weights_},
                                     {"ema.", &average_},
                                     {"first_moment.", &first_moment_},
                                     {"second_moment.", &second_moment_}}) {
    for (const auto& [name, tensor] : part->named) state[prefix + name] = tensor;
  }
  return state;
}

double Optimizer::update(int64_t step, double scale) {
  if (scale != 1) gradient_.all.div_(scale);
  const double norm = norm_of(gradient_.named), count = static_cast<double>(step + 1);
  if (!std::isfinite(norm)) return norm;
  if (settings_.clip > 0 && norm > settings_.clip) gradient_.all.mul_(settings_.clip / norm);
  take_step({weights_.all, gradient_.all, first_moment_.all, second_moment_.all, count,
             settings_.rate_at(step), kBeta1, kBeta2, settings_.weight_decay, kEpsilon});
  // The average starts short, or a brief run's would be mostly the initial weights.
  if (average_.all.defined())
    average_.all.lerp_(weights_.all, 1 - std::min(settings_.ema, count / (count + 9)));
  return norm;
}

}  // namespace ballast
