#include "tests/standin/arithmetic.h"

#include <ATen/Context.h>
#include <ATen/core/LegacyTypeDispatch.h>
#include <unistd.h>

#include <set>
#include <string>

namespace ballast::standin {
namespace {

using Names = std::set<std::string>;
using torch::jit::Stack;

const Names kProducts{"aten::_convolution", "aten::convolution_backward",
                      "aten::mm",           "aten::addmm",
                      "aten::addmm_",       "aten::bmm",
                      "aten::baddbmm",      "aten::addmv",
                      "aten::dot"};

/// From the manual of torch.use_deterministic_algorithms, for the oldest LibTorch that Ballast takes.
const Names kUnrepeatable{"aten::_adaptive_avg_pool2d_backward",
                          "aten::adaptive_max_pool2d_backward",
                          "aten::upsample_bilinear2d_backward",
                          "aten::_upsample_bilinear2d_aa_backward",
                          "aten::upsample_bicubic2d_backward",
                          "aten::_upsample_bicubic2d_aa_backward",
                          "aten::reflection_pad2d_backward",
                          "aten::grid_sampler_2d_backward",
                          "aten::nll_loss2d_forward",
                          "aten::histc",
                          "aten::put_",
                          "aten::kthvalue"};

void run_on_cpu(const c10::OperatorHandle& op, Stack& stack) {
  op.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), &stack);
}

/// TF32 keeps ten bits of the mantissa.
at::Tensor in_tf32(const at::Tensor& values) {
  return values.view(at::kInt).add(1 << 12).bitwise_and_(-(1 << 13)).view(at::kFloat);
}

/// As tensor cores do: operands of one type, sums in float32, and one rounding of the result.
void multiply(const c10::OperatorHandle& op, Stack& stack) {
  // A convolution's last arguments are: benchmark, deterministic, cudnn_enabled and allow_tf32.
  const bool convolves = op.schema().name() == "aten::_convolution";
  const bool timed = convolves && stack[9].toBool();
  const bool tf32 = convolves ? stack[12].toBool() : at::globalContext().allowTF32CuBLAS();
  at::Tensor first, written;
  for (size_t i = 0; i < stack.size(); ++i) {
    if (!stack[i].isTensor() || !stack[i].toTensor().defined()) continue;
    const at::Tensor operand = stack[i].toTensor();
    if (!first.defined()) first = operand;
    TORCH_CHECK(operand.scalar_type() == first.scalar_type(), "stand-in: ", op.schema().name(),
                " mixes types");
    TORCH_CHECK(operand.is_floating_point(), "stand-in: a GPU does not multiply matrices of integers");
    if (op.schema().arguments()[i].alias_info() != nullptr) written = operand;
    if (operand.element_size() == 2) stack[i] = operand.to(at::kFloat);
    if (tf32 && operand.scalar_type() == at::kFloat && !operand.is_same(written)) stack[i] = in_tf32(operand);
  }
  run_on_cpu(op, stack);
  for (auto& result : stack) {
    if (!result.isTensor() || !result.toTensor().defined()) continue;
    // Each process that picks a kernel by timing may pick another.
    if (timed) result.toTensor().mul_(1 + 0x1p-23 * (1 + getpid() % 61));
    result = written.defined() ? written.resize_(result.toTensor().sizes()).copy_(result.toTensor())
                               : result.toTensor().to(first.scalar_type());
  }
}

}  // namespace

void run_as_on_gpu(const c10::OperatorHandle& op, Stack& stack) {
  const at::AutoDispatchBelowADInplaceOrView below;
  const std::string& name = op.schema().name();
  if (kUnrepeatable.contains(name))
    at::globalContext().alertNotDeterministic(name.substr(name.rfind(':') + 1) + "_cuda");
  if (kProducts.contains(name)) return multiply(op, stack);
  // Only a GPU's softmax takes 16 bits and gives 32.
  if ((name == "aten::_softmax" || name == "aten::_log_softmax") && stack[2].toBool()) {
    stack[0] = stack[0].toTensor().to(at::kFloat);
    stack[2] = false;
  }
  run_on_cpu(op, stack);
}

}  // namespace ballast::standin
