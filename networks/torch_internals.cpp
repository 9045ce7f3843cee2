#include "networks/torch_internals.h"

#include <ATen/Context.h>
#include <ATen/TensorOperators.h>
#include <ATen/ops/conv2d.h>
#include <torch/csrc/jit/api/module.h>

#ifdef BALLAST_HAS_BRGEMM
#include <ATen/native/CPUBlas.h>
#endif
#ifdef BALLAST_HAS_AMX_QUERY
#include <ATen/cpu/Utils.h>
#endif
#ifdef BALLAST_HAS_SOFTMAX_BACKWARD
#include <ATen/ops/_softmax_backward_data.h>
#endif
#ifdef BALLAST_HAS_FUSED_CONVOLUTION
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/cudnn_convolution_relu.h>
#endif
#ifdef BALLAST_HAS_FUSED_OPTIMIZER
#include <ATen/ops/_foreach_norm.h>
#include <ATen/ops/_fused_adamw.h>
#endif
#ifdef BALLAST_HAS_SCRIPT_GRAPHS
#include <torch/csrc/jit/api/function_impl.h>
#include <torch/csrc/jit/runtime/graph_executor.h>
#include <torch/csrc/jit/runtime/graph_iterator.h>
#endif

#include <algorithm>
#include <cmath>

namespace ballast {

void multiply_block(const BlockProduct& job) {
#ifdef BALLAST_HAS_BRGEMM
  at::native::cpublas::brgemm(job.rows, job.columns, job.depth, job.left_stride, job.right_stride,
                              job.out_stride, job.add, job.left, job.right, job.out, /*is_vnni=*/false);
#else
  // Not ATen's product, whose rounding of a row depends on how many there are.
  for (int64_t i = 0; i < job.rows; ++i) {
    float* sums = job.out + i * job.out_stride;
    if (!job.add) std::fill_n(sums, job.columns, 0.F);
    for (int64_t k = 0; k < job.depth; ++k) {
      const float factor = job.left[i * job.left_stride + k], *row = job.right + k * job.right_stride;
#pragma omp simd
      for (int64_t j = 0; j < job.columns; ++j) sums[j] += factor * row[j];
    }
  }
#endif
}

bool has_amx() {
#ifdef BALLAST_HAS_AMX_QUERY
  return at::cpu::init_amx();
#else
  return false;
#endif
}

at::Tensor softmax_pullback(const at::Tensor& weights, const at::Tensor& gradient) {
#ifdef BALLAST_HAS_SOFTMAX_BACKWARD
  return at::_softmax_backward_data(gradient, weights, 1, weights.scalar_type());
#else
  return weights * (gradient - (weights * gradient).sum(1, true));
#endif
}

FrozenConvolution freeze_convolution(const at::Tensor& weight, const at::Tensor& bias, ConvolutionShape shape,
                                     [[maybe_unused]] at::IntArrayRef usual_input) {
  const std::vector<int64_t> stride(2, shape.stride), dilation(2, 1);
#ifdef BALLAST_HAS_FUSED_CONVOLUTION
  // LibTorch has no header for its fused oneDNN operators, so they are called by name.
  const auto call = [](const char* name, std::vector<c10::IValue> arguments) {
    c10::Dispatcher::singleton().findSchemaOrThrow(name, "").callBoxed(arguments);
    return arguments.front().toTensor();
  };
  if (weight.is_cpu() && weight.scalar_type() == at::kFloat && at::hasMKLDNN()) {
    const auto packed = call("mkldnn::_reorder_convolution_weight",
                             {weight, shape.padding, stride, dilation, 1, usual_input});
    return [=](const at::Tensor& x) {
      return call("mkldnn::_convolution_pointwise",
                  {x, packed, bias, shape.padding, stride, dilation, 1, shape.relu ? "relu" : "none",
                   c10::List<std::optional<at::Scalar>>(), c10::IValue()});
    };
  }
  if (weight.is_cuda() && shape.relu && at::Context::hasCuDNN()) {
    return [=](const at::Tensor& x) {
      return at::cudnn_convolution_relu(x, weight, bias, stride, shape.padding, dilation, 1);
    };
  }
#endif
  return [=](const at::Tensor& x) {
    auto y = at::conv2d(x, weight, bias, stride, shape.padding, dilation);
    return shape.relu ? y.relu_() : y;
  };
}

void take_step(const AdamStep& step) {
  const auto& [weights, gradient, first, second, count, rate, beta1, beta2, weight_decay, epsilon] = step;
#ifdef BALLAST_HAS_FUSED_OPTIMIZER
  at::_fused_adamw_(weights, gradient, first, second, {}, weights.new_full({}, count), rate, beta1, beta2,
                    weight_decay, epsilon, /*amsgrad=*/false, /*maximize=*/false);
#else
  first.lerp_(gradient, 1 - beta1);
  second.mul_(beta2).addcmul_(gradient, gradient, 1 - beta2);
  const auto size = second.sqrt().div_(std::sqrt(1 - std::pow(beta2, count))).add_(epsilon);
  weights.mul_(1 - rate * weight_decay).addcdiv_(first, size, -rate / (1 - std::pow(beta1, count)));
#endif
}

std::vector<at::Tensor> norms_of(const std::vector<at::Tensor>& tensors) {
#ifdef BALLAST_HAS_FUSED_OPTIMIZER
  return at::_foreach_norm(tensors);
#else
  auto norms = tensors;
  for (auto& norm : norms) norm = norm.norm();
  return norms;
#endif
}

#ifdef BALLAST_HAS_SCRIPT_GRAPHS

namespace {

/// What should take the place of `node`'s result, or null.
torch::jit::Value* replacement_for(torch::jit::Node& node, at::Device device) {
  torch::jit::Graph& graph = *node.owningGraph();
  const auto call = [&](const std::string& name, size_t inputs) {
    const auto given = node.inputs().slice(0, inputs);
    return graph.insert(at::Symbol::fromQualString(name),
                        std::vector<torch::jit::NamedValue>(given.begin(), given.end()));
  };
  const std::string kind = node.kind().toQualString();
  if ((kind == "prim::Constant" || kind == "aten::device") &&
      node.output()->type() == c10::DeviceObjType::get())
    return graph.insertConstant(device);
  if (kind == "aten::cpu" || kind == "aten::cuda")
    return graph.insert(at::aten::to, {node.input(0), graph.insertConstant(device)});
  // The further inputs are the tracing process's choices of TF32 and of repeatable kernels.
  if (kind == "aten::_convolution")
    return call(device.is_cpu() ? "ballast::convolution" : "aten::convolution", 9);
  if (device.is_cpu() && (kind == "aten::linear" || kind == "aten::conv2d") &&
      node.schema().overload_name().empty())
    return call(std::string("ballast::") + node.kind().toUnqualString(), node.inputs().size());
  return nullptr;
}

}  // namespace

bool adapt_script(const torch::jit::Module& module, at::Device device) {
  for (const auto& part : module.modules()) {
    const auto object = part._ivalue();
    for (size_t slot = 0; slot < object->slots().size(); ++slot) {
      if (object->getSlot(slot).isDevice()) object->setSlot(slot, device);
    }
  }
  // Not only methods, but the functions that they call.
  for (auto* function : module._ivalue()->compilation_unit()->get_functions()) {
    auto graph = torch::jit::toGraphFunction(*function).graph();
    std::vector<torch::jit::Node*> nodes;
    torch::jit::DepthFirstGraphNodeIterator all(graph);
    while (auto* node = all.next()) nodes.push_back(node);
    for (auto* node : nodes) {
      const torch::jit::WithInsertPoint before(node);
      if (auto* replacement = replacement_for(*node, device)) {
        node->output()->replaceAllUsesWith(replacement);
        node->destroy();
      }
    }
  }
  return true;
}

c10::IValue call_as_written(torch::jit::Module& module, std::vector<c10::IValue> arguments) {
  const torch::jit::GraphOptimizerEnabledGuard unoptimised(false);
  return module.forward(std::move(arguments));
}

#else

bool adapt_script(const torch::jit::Module&, at::Device) { return false; }

c10::IValue call_as_written(torch::jit::Module& module, std::vector<c10::IValue> arguments) {
  // The optimiser starts on a module's second call, so each call gets a module of its own.
  return module.clone(/*inplace=*/true).forward(std::move(arguments));
}

#endif

}  // namespace ballast
