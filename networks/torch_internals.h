// All that Ballast takes from LibTorch's private interfaces, but for the vector type of ops/simd/vector.h.
// cmake/torch_internals.cmake finds which of them work, and each of the others has a public fallback.
#pragma once

#include <ATen/core/Tensor.h>

#include <array>
#include <cstdint>
#include <functional>
#include <vector>

namespace torch::jit {
struct Module;
}

namespace ballast {

/// Writes or adds [rows, depth] times [depth, columns] to `out`. Each stride is that between dense rows.
struct BlockProduct {
  int64_t rows, columns, depth;
  const float *left, *right;
  float* out;
  int64_t left_stride, right_stride, out_stride;
  bool add;
};
/// In the calling thread. A row's bits depend on no other row.
void multiply_block(const BlockProduct& job);

/// Whether this CPU has matrix units for bfloat16, and the system lets this process use them.
bool has_amx();

/// The gradient of the scores whose softmax along dimension 1 is `weights`, from the gradient of that.
at::Tensor softmax_pullback(const at::Tensor& weights, const at::Tensor& gradient);

struct ConvolutionShape {
  int64_t stride = 1;
  std::array<int64_t, 2> padding{};
  bool relu = true;
};
/// A convolution with frozen weights, a bias and optionally a ReLU, as one kernel of oneDNN or cuDNN.
using FrozenConvolution = std::function<at::Tensor(const at::Tensor&)>;
/// `usual_input` is the size [N, C, H, W] that the weights are packed for. Any other works too.
FrozenConvolution freeze_convolution(const at::Tensor& weight, const at::Tensor& bias, ConvolutionShape shape,
                                     at::IntArrayRef usual_input);

/// One step of AdamW, in place. `count` is 1 at the first.
struct AdamStep {
  at::Tensor weights, gradient, first_moment, second_moment;
  double count, rate, beta1, beta2, weight_decay, epsilon;
};
void take_step(const AdamStep& step);

/// The L2 norm of each.
std::vector<at::Tensor> norms_of(const std::vector<at::Tensor>& tensors);

/// Frees a loaded script from the process that saved it: every device that it names becomes `device`, and its
/// convolutions obey `configure_arithmetic`. On a CPU, the ops of script_ops.cpp replace ATen's. Call it
/// before the module first runs. False if this LibTorch's scripts cannot be rewritten.
bool adapt_script(const torch::jit::Module& module, at::Device device);

/// Calls `forward` without the optimiser, which would change the rounding after a few calls.
c10::IValue call_as_written(torch::jit::Module& module, std::vector<c10::IValue> arguments);

}  // namespace ballast
