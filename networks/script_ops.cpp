#include "networks/script_ops.h"

#include <ATen/Parallel.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/convolution.h>
#include <ATen/ops/linear.h>
#include <torch/csrc/autograd/custom_function.h>
#include <torch/library.h>

#include <algorithm>
#include <optional>

#include "networks/ops/features.h"
#include "networks/ops/filter.h"
#include "networks/ops/product.h"
#include "networks/ops/pullback.h"
#include "networks/ops/winograd.h"

namespace ballast {
namespace {

using Sizes = at::IntArrayRef;
using Bias = std::optional<at::Tensor>;

/// A copy of dense [N, rows, columns] as dense [N, columns, rows]. ATen's takes several times as long.
at::Tensor transposed(const at::Tensor& matrices) {
  const int64_t rows = matrices.size(1), columns = matrices.size(2);
  auto out = matrices.new_empty({matrices.size(0), columns, rows});
  const auto* from = matrices.const_data_ptr<float>();
  auto* to = out.data_ptr<float>();
  at::parallel_for(0, matrices.size(0), 1, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i)
      vector_kernels().pack({from + i * rows * columns, columns, rows, 1, columns}, to + i * rows * columns);
  });
  return out;
}

/// The result is laid out as ATen's would be, since a script may take views of it.
at::Tensor convolve(const at::Tensor& x, const at::Tensor& weight) {
  const Winograd filter(weight);
  if (x.suggest_memory_format() == at::MemoryFormat::ChannelsLast)
    return channels_first(filter(channels_last(x)));
  const auto plane = x.sizes().slice(2);
  const auto out = filter(transposed(x.contiguous().flatten(2)).unflatten(1, plane));
  return transposed(out.flatten(1, 2)).unflatten(2, plane);
}

/// A convolution's weight has four dimensions, and a linear layer's two. This is not `with_pullback`, since a
/// script may differentiate twice. Nor are arranged weights kept, since it may compute or change them.
struct Weighted : torch::autograd::Function<Weighted> {
  static at::Tensor forward(torch::autograd::AutogradContext* context, const at::Tensor& x,
                            const at::Tensor& weight) {
    context->save_for_backward({weight});
    // Autograd forbids changing a view in place.
    return (weight.dim() == 4 ? convolve(x, weight) : product(x, weight.t())).detach();
  }

  // NOLINTNEXTLINE(performance-unnecessary-value-param): autograd fixes the signature.
  static Tensors backward(torch::autograd::AutogradContext* context, Tensors dy) {
    const auto weight = context->get_saved_variables()[0];
    return {apply(dy[0], weight.dim() == 4 ? mirrored(weight) : weight.t()), {}};
  }
};

at::Tensor layer(const at::Tensor& x, const at::Tensor& weight, const Bias& bias) {
  const auto out = Weighted::apply(x, weight);
  return bias ? out.add_(weight.dim() == 4 ? bias->view({-1, 1, 1}) : *bias) : out;
}

bool is_plain(const at::Tensor& tensor) {
  return tensor.is_cpu() && tensor.scalar_type() == at::kFloat && tensor.layout() == at::kStrided &&
         !tensor.is_nested() && tensor.numel() > 0;
}

bool is_frozen_layer(const at::Tensor& weight, int64_t dimensions, const Bias& bias) {
  return is_plain(weight) && weight.dim() == dimensions && weight.is_contiguous() &&
         !weight.requires_grad() && (!bias || (is_plain(*bias) && bias->sizes() == Sizes{weight.size(0)}));
}

/// `ones` are the stride, the padding, the dilation and the groups.
bool suits_tiles(const at::Tensor& x, const at::Tensor& weight, const Bias& bias,
                 std::initializer_list<Sizes> ones) {
  // On smaller maps, arranging the weights costs more than the tiles save.
  constexpr int64_t kFewestPixels = 64;
  if (!is_plain(x) || x.dim() != 4 || !is_frozen_layer(weight, 4, bias)) return false;
  const int64_t outputs = weight.size(0), inputs = x.size(1), lanes = vector_kernels().lanes;
  return weight.sizes() == Sizes{outputs, inputs, 3, 3} && outputs % lanes == 0 && inputs % lanes == 0 &&
         x.size(2) * x.size(3) >= kFewestPixels &&
         std::ranges::all_of(ones, [](Sizes sizes) { return sizes == Sizes{1} || sizes == Sizes{1, 1}; });
}

at::Tensor linear(const at::Tensor& x, const at::Tensor& weight, const Bias& bias) {
  const bool suits =
      is_plain(x) && x.dim() >= 2 && is_frozen_layer(weight, 2, bias) && x.size(-1) == weight.size(1);
  return suits ? layer(x, weight, bias) : at::linear(x, weight, bias);
}

/// What `torch.jit.script` records.
at::Tensor scripted(const at::Tensor& x, const at::Tensor& weight, const Bias& bias, Sizes stride,
                    Sizes padding, Sizes dilation, int64_t groups) {
  return suits_tiles(x, weight, bias, {stride, padding, dilation, groups})
             ? layer(x, weight, bias)
             : at::conv2d(x, weight, bias, stride, padding, dilation, groups);
}

/// What `torch.jit.trace` records.
at::Tensor traced(const at::Tensor& x, const at::Tensor& weight, const Bias& bias, Sizes stride,
                  Sizes padding, Sizes dilation, bool transposed, Sizes output_padding, int64_t groups) {
  return !transposed && suits_tiles(x, weight, bias, {stride, padding, dilation, groups})
             ? layer(x, weight, bias)
             : at::convolution(x, weight, bias, stride, padding, dilation, transposed, output_padding,
                               groups);
}

}  // namespace

void register_script_ops() {
  [[maybe_unused]] static const auto registered = [] {
    auto library = MAKE_TORCH_LIBRARY(ballast);
    library.def("linear", linear).def("conv2d", scripted).def("convolution", traced);
    return library;
  }();
}

}  // namespace ballast
