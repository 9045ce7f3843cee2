#include "networks/ops/pullback.h"

#include <c10/core/AutogradState.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/custom_function.h>

#include <algorithm>
#include <utility>

namespace ballast {
namespace {

struct Computed : torch::CustomClassHolder {
  Tensors outputs;
  Pullback pullback;
};

struct FusedOp : torch::autograd::Function<FusedOp> {
  static Tensors forward(torch::autograd::AutogradContext* context, at::TensorList /*inputs*/,
                         const c10::intrusive_ptr<Computed>& computed) {
    context->set_materialize_grads(false);
    context->saved_data["op"] = c10::IValue::make_capsule(computed);
    return std::move(computed->outputs);
  }

  // NOLINTNEXTLINE(performance-unnecessary-value-param): autograd fixes the signature.
  static Tensors backward(torch::autograd::AutogradContext* context, Tensors gradients) {
    const auto capsule = context->saved_data["op"].toCapsule();
    Tensors result = std::exchange(dynamic_cast<Computed&>(*capsule).pullback, nullptr)(gradients);
    result.emplace_back();
    return result;
  }
};

}  // namespace

Tensors with_pullback(const Tensors& inputs, Tensors outputs, Pullback pullback) {
  if (std::ranges::none_of(inputs, &at::Tensor::requires_grad)) return outputs;
  auto computed = c10::make_intrusive<Computed>();
  // Detached, so that autograd does not take an output for a view of something else.
  for (const auto& output : outputs) computed->outputs.push_back(output.detach());
  computed->pullback = std::move(pullback);
  return FusedOp::apply(at::TensorList(inputs), computed);
}

at::Tensor pull_back(const at::Tensor& output, const at::Tensor& cotangent, const at::Tensor& input) {
  // In the calling thread, whose stream, library handles and graph capture then cover both directions.
  c10::AutogradState::get_tls_state().set_multithreading_enabled(false);
  return torch::autograd::grad({output}, {input}, {cotangent})[0];
}

}  // namespace ballast
