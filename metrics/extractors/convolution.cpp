#include "metrics/extractors/convolution.h"

#include <ATen/Context.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/cudnn_convolution_relu.h>

#include <vector>

namespace ballast {
namespace {

using Sizes = std::vector<int64_t>;

/// LibTorch has no header for its fused oneDNN operators, so they are called by name.
at::Tensor call(const char* name, std::vector<c10::IValue> arguments) {
  c10::Dispatcher::singleton().findSchemaOrThrow(name, "").callBoxed(arguments);
  return arguments.front().toTensor();
}

}  // namespace

FrozenConvolution::FrozenConvolution(at::Tensor weight, at::Tensor bias, Shape shape,
                                     at::IntArrayRef usual_input)
    : weight_(std::move(weight)), bias_(std::move(bias)), shape_(shape) {
  if (weight_.is_cpu() && weight_.scalar_type() == at::kFloat && at::hasMKLDNN()) {
    weight_ = call("mkldnn::_reorder_convolution_weight",
                   {weight_, shape.padding, Sizes(2, shape.stride), Sizes(2, 1), 1, usual_input});
  }
}

at::Tensor FrozenConvolution::operator()(const at::Tensor& x) const {
  const Sizes stride(2, shape_.stride), dilation(2, 1);
  if (weight_.is_mkldnn()) {
    return call("mkldnn::_convolution_pointwise",
                {x, weight_, bias_, shape_.padding, stride, dilation, 1, shape_.relu ? "relu" : "none",
                 c10::List<std::optional<at::Scalar>>(), c10::IValue()});
  }
  if (shape_.relu && x.is_cuda() && at::Context::hasCuDNN()) {
    return at::cudnn_convolution_relu(x, weight_, bias_, stride, shape_.padding, dilation, 1);
  }
  auto y = at::conv2d(x, weight_, bias_, stride, shape_.padding);
  return shape_.relu ? y.relu_() : y;
}

}  // namespace ballast
