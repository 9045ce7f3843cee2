#include "networks/ops/narrow.h"

#include <ATen/TensorOperators.h>
#include <ATen/cpu/Utils.h>
#include <ATen/ops/conv2d.h>

#include <cmath>

#include "networks/ops/features.h"
#include "networks/ops/winograd.h"

namespace ballast {

MapFunction narrow_convolution(const at::Tensor& weight, at::ScalarType weight_type,
                               at::ScalarType input_type) {
  const bool eight_bits = weight_type != at::kBFloat16;
  // A power of two puts the largest weight just below 256, near the top of E4M3's small range.
  int exponent = 8;
  if (eight_bits) std::frexp(weight.abs().max().item<float>(), &exponent);
  const float gain = std::ldexp(1.F, exponent - 8);
  const auto rounded = (weight / gain).contiguous(at::MemoryFormat::ChannelsLast).to(weight_type);
#if BALLAST_CUDA
  if (weight.is_cuda()) return cudnn_fp8_convolution(channels_last(rounded), gain, input_type);
#endif
  // AVX-512's bfloat16 doubles the rate of multiplication, which is less than Winograd's algorithm gains.
  if (!eight_bits && at::cpu::init_amx()) {
    return [rounded](const at::Tensor& x) {
      return channels_last(at::conv2d(channels_first(x.to(at::kBFloat16)), rounded, {}, 1, 1))
          .to(at::kFloat)
          .contiguous();
    };
  }
  return [wide = Winograd(rounded.to(at::kFloat) * gain), input_type, eight_bits](const at::Tensor& x) {
    const auto out = wide(x.to(input_type).to(at::kFloat));
    return out.copy_(out.to(eight_bits ? at::kHalf : at::kBFloat16));
  };
}

}  // namespace ballast
