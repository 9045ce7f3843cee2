// Each fused op against its plain form, on random shapes.
#include <ATen/Context.h>
#include <ATen/ops/randn.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "networks/ops/convolution.h"
#include "networks/ops/group_norm.h"
#include "networks/ops/pullback.h"
#include "tests/support/support.h"

namespace ballast::test {
namespace {

using Op = std::function<at::Tensor(const Weights&, std::vector<Features>&)>;

int64_t between(int64_t least, int64_t most) {
  return *rc::gen::resize(100, rc::gen::inRange(least, most + 1));
}
Resample any_resampling() { return static_cast<Resample>(between(0, 2)); }

/// The op's output, then its gradient for each input, each from a run of its own.
Tensors evaluate(const Op& op, const std::vector<std::vector<int64_t>>& shapes, Placement placement) {
  Tensors result;
  for (size_t wanted = 0; wanted < shapes.size(); ++wanted) {
    at::manual_seed(1);
    std::vector<Features> inputs;
    inputs.reserve(shapes.size());
    for (const auto& shape : shapes) {
      inputs.push_back({at::randn(shape).add(0.5).to(placement.device, placement.dtype).requires_grad_()});
    }
    const auto leaf = inputs[wanted].values, output = op(random_weights(placement), inputs);
    if (wanted == 0) result.push_back(output);
    result.push_back(pull_back(output, pattern("cotangent", output.sizes()).to(output.options()), leaf));
  }
  return result;
}

void compare(const Op& op, const std::vector<std::vector<int64_t>>& shapes) {
  configure_arithmetic(true);
  for (const auto device : devices()) {
    const auto plain = evaluate(op, shapes, {.device = device, .frozen = false});
    // A few roundings of each type's last place.
    for (const auto& [dtype, allowed] :
         {std::pair{at::kFloat, 2e-5}, {at::kHalf, 3e-3}, {at::kBFloat16, 2e-2}}) {
      if (!Placement{device, dtype}.fused()) continue;
      const auto fused = evaluate(op, shapes, {device, dtype});
      for (size_t i = 0; i < plain.size(); ++i) RC_ASSERT(relative_error(fused[i], plain[i]) < allowed);
    }
  }
}

TEST(FusedOps, GroupNormMatchesItsPlainForm) {
  EXPECT_TRUE(rc::check([] {
    const int64_t batch = between(1, 3), height = between(3, 40), width = between(3, 40);
    std::vector<std::vector<int64_t>> shapes{{batch, height, width, 32 * between(1, 6)}};
    if (between(0, 1) == 1) shapes.push_back({batch, height, width, 32 * between(1, 3)});
    const int64_t channels = shapes[0][3] + (shapes.size() > 1 ? shapes[1][3] : 0), offset = between(0, 2);
    const bool modulated = between(0, 1) == 1, silu = between(0, 1) == 1;
    const Resample how = any_resampling();
    compare(
        [&](const Weights& weights, std::vector<Features>& parts) {
          NormOptions options{.silu = silu, .resample = how};
          if (offset > 0)
            options.offset =
                offset == 1 ? weights.take("offset", channels) : weights.take("offset", {batch, channels});
          if (modulated)
            options.modulation =
                weights.take("modulation", {batch, 3 * channels}).narrow(1, 32, 2 * channels);
          const auto out = GroupNorm(weights, channels)(parts, options);
          // The input's second use sends a gradient through the alias.
          return out.add(resample(parts[0].values, how).narrow(3, 0, 1));
        },
        shapes);
  }));
}

TEST(FusedOps, ConvolutionMatchesItsPlainForm) {
  EXPECT_TRUE(rc::check([] {
    const int64_t inputs = *rc::gen::element<int64_t>(1, 3, 32, 96, 416),
                  outputs = *rc::gen::element<int64_t>(2, 24, 64, 416);
    const int64_t kernel = between(0, 3) == 0 ? 1 : 3;
    const Resample how = kernel == 1 ? Resample::kNone : any_resampling();
    compare(
        [&](const Weights& weights, std::vector<Features>& x) {
          return Convolution(weights, {outputs, inputs, kernel, kernel}, how).without_bias(x[0].values);
        },
        {{between(1, 3), between(1, 19), between(1, 19), inputs}});
  }));
}

TEST(FusedOps, ShortcutsMatchTheirPlainForm) {
  EXPECT_TRUE(rc::check([] {
    const int64_t batch = between(1, 3), side = 2 * between(1, 12), outputs = 32 * between(1, 3);
    const bool projected = between(0, 1) == 1;
    const Resample how = projected ? Resample::kNone : any_resampling();
    const int64_t from = how == Resample::kNone    ? side
                         : how == Resample::kHalve ? 2 * side + between(0, 1)
                                                   : side / 2;
    std::vector<std::vector<int64_t>> shapes{{batch, side, side, 32}, {batch, from, from, outputs}};
    if (projected) shapes.push_back({batch, side, side, 64});
    compare(
        [&](const Weights& weights, std::vector<Features>& maps) {
          Convolution convolution(weights, {outputs, 32, 3, 3});
          if (projected) convolution.project_shortcut(weights, outputs + 64);
          return convolution(maps[0].values, {std::span(maps).subspan(1), how}).values;
        },
        shapes);
  }));
}

}  // namespace
}  // namespace ballast::test
