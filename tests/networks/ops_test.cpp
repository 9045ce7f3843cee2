// Each fused op against its plain form, on random shapes.
#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/conv_transpose2d.h>
#include <ATen/ops/randn.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "networks/ops/attention.h"
#include "networks/ops/convolution.h"
#include "networks/ops/group_norm.h"
#include "networks/ops/linear.h"
#include "networks/ops/product.h"
#include "networks/ops/pullback.h"
#include "tests/support/support.h"

namespace ballast::test {
namespace {

using Op = std::function<at::Tensor(const Weights&, std::vector<Features>&)>;

Resample any_resampling() { return static_cast<Resample>(between(0, 2)); }

/// The op's output, then its gradient for each input, each from a run of its own.
Tensors output_and_gradients(const Op& op, const std::vector<std::vector<int64_t>>& shapes,
                             Placement placement) {
  Tensors result;
  for (size_t wanted = 0; wanted < shapes.size(); ++wanted) {
    at::manual_seed(1);
    std::vector<Features> inputs;
    inputs.reserve(shapes.size());
    for (const auto& shape : shapes) {
      inputs.push_back({at::randn(shape).add(0.5).to(placement.device, placement.dtype()).requires_grad_()});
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
    const auto plain = output_and_gradients(op, shapes, {.device = device, .plain = true});
    // A few roundings of each type's last place.
    for (const auto& [dtype, allowed] :
         {std::pair{at::kFloat, 2e-5}, {at::kHalf, 3e-3}, {at::kBFloat16, 2e-2}}) {
      if (!Placement{device, dtype}.fused()) continue;
      const auto fused = output_and_gradients(op, shapes, {device, dtype});
      for (size_t i = 0; i < plain.size(); ++i) RC_ASSERT(relative_error(fused[i], plain[i]) < allowed);
    }
  }
}

TEST(FusedOps, ProductsTakeAnyStridesAndKeepRowsApart) {
  EXPECT_TRUE(rc::check([] {
    const auto size = [] { return between(0, 1) == 0 ? between(1, 3) : between(1, 600); };
    const auto strided = [](const std::string& name, int64_t rows, int64_t columns) {
      const int64_t step = between(1, 2), more = between(0, 3);
      const bool turned = between(0, 1) == 1;
      if (turned) std::swap(rows, columns);
      const auto part = pattern(name, {rows, columns * step + more}).slice(1, more, {}, step);
      return turned ? part.t() : part;
    };
    const int64_t rows = size(), depth = size(), columns = size();
    const auto x = strided("x", rows, depth), matrix = strided("matrix", depth, columns);
    const auto exact = x.to(at::kDouble).mm(matrix.to(at::kDouble)), out = product(x, matrix);
    // What `depth` roundings can add up to.
    const auto bound = x.abs().mm(matrix.abs()).mul(static_cast<double>(depth + 1) * 0x1p-24);
    RC_ASSERT(out.sub(exact).abs().le(bound).all().item<bool>());
    RC_ASSERT(product(x.narrow(0, rows - 1, 1), matrix).equal(out.narrow(0, rows - 1, 1)));

    const auto wider = x.new_zeros({rows, columns + 2});
    for (int twice = 0; twice < 2; ++twice) add_product(wider.narrow(1, 1, columns), x, matrix);
    RC_ASSERT(wider.narrow(1, 1, columns).div(2).sub(exact).abs().le(bound.mul(2)).all().item<bool>());
    RC_ASSERT(!wider.slice(1, 0, {}, columns + 1).any().item<bool>());
  }));
}

TEST(FusedOps, LongAttentionMatchesThePlainForm) {
  for (const auto order : {QkvOrder::kLegacy, QkvOrder::kNew}) {
    const Op op = [&](const Weights& weights, std::vector<Features>& inputs) {
      const Linear qkv(weights, {int64_t{3} * 2 * 40, 24}, weights.placement().precision);
      return attend(qkv(inputs[0].values), 2, order, 289, weights.placement().fused());
    };
    EXPECT_TRUE(rc::check([&] { compare(op, {{between(1, 3), 289, 24}}); }));
  }
}

TEST(FusedOps, AWideHeadMatchesThePlainForm) {
  const Op op = [](const Weights& weights, std::vector<Features>& inputs) {
    const Linear qkv(weights, {int64_t{3} * 512, 24}, weights.placement().precision);
    return attend(qkv(inputs[0].values), 1, QkvOrder::kNew, 20, weights.placement().fused());
  };
  EXPECT_TRUE(rc::check([&] { compare(op, {{between(1, 3), 20, 24}}); }));
}

/// Reproduces the roundings of a 16-bit convolution from ATen's, in float64.
TEST(FusedOps, EveryDeviceRoundsAConvolutionsOperandsAndResultAlone) {
  const StateDict state{{"weight", pattern("weight", {64, 32, 3, 3}).mul(0.03)},
                        {"bias", pattern("bias", 64)}};
  for (const auto device : devices()) {
    for (const auto& [precision, last_place] : {std::pair{at::kHalf, 0x1p-11}, {at::kBFloat16, 0x1p-8}}) {
      const Placement placement{device, precision};
      const auto rounded = [&](const at::Tensor& values) {
        return values.to(placement.precision).to(at::kDouble);
      };
      const auto x = pattern("x", {2, 9, 7, 32}).mul(3), dy = pattern("dy", {2, 9, 7, 64}).mul(100);
      const auto leaf = x.to(device, at::kFloat, false, true).requires_grad_();
      const auto out =
          Convolution(Weights(state, placement), {64, 32, 3, 3}).without_bias(placement.stored(leaf));
      const auto weight = rounded(state.at("weight"));
      const auto expected = rounded(at::conv2d(channels_first(rounded(x)), weight, {}, 1, 1));
      const auto gradient = rounded(at::conv_transpose2d(channels_first(rounded(dy)), weight, {}, 1, 1));
      // Only a sum that lies next to a tie may round the other way.
      EXPECT_LT(relative_error(channels_first(out), expected), last_place / 4);
      EXPECT_LT(relative_error(channels_first(pull_back(out, dy.to(out.options()), leaf)), gradient),
                last_place / 4);
      EXPECT_GT(relative_error(expected, at::conv2d(channels_first(x), state.at("weight"), {}, 1, 1)),
                last_place / 4);
    }
  }
}

TEST(FusedOps, ASamplesBitsDependOnNeitherItsBatchNorTheThreads) {
  const int threads = at::get_num_threads();
  EXPECT_TRUE(rc::check([] {
    const int64_t inputs = 32 * between(1, 5), batch = between(2, 5), side = between(1, 40);
    const auto filter =
        freeze_filter(pattern("weight", {32 * between(1, 5), inputs, 3, 3}), Resample::kNone, {});
    const auto x = pattern("x", {batch, side, side, inputs});
    at::set_num_threads(static_cast<int>(between(2, 7)));
    const auto together = filter->apply(x);
    at::set_num_threads(1);
    RC_ASSERT(filter->apply(x.slice(0, batch - 1)).equal(together.slice(0, batch - 1)));
  }));
  at::set_num_threads(threads);
}

TEST(FusedOps, AWeightsGradientIsFloat64sOnAnyThreads) {
  const int threads = at::get_num_threads();
  EXPECT_TRUE(rc::check([] {
    const auto channels = [] { return *rc::gen::element<int64_t>(1, 3, 24, 48, 64, 160); };
    const auto x = pattern("x", {between(1, 4), between(1, 30), between(1, 30), channels()});
    const auto dy = pattern("dy", {x.size(0), x.size(1), x.size(2), channels()});
    const auto weight = x.new_zeros({dy.size(3), x.size(3), 3, 3}, at::kDouble).requires_grad_();
    const auto exact = pull_back(at::conv2d(channels_first(x).to(at::kDouble), weight, {}, 1, 1),
                                 channels_first(dy).to(at::kDouble), weight);
    at::set_num_threads(static_cast<int>(between(2, 7)));
    const auto shared = weight_gradient(weight, Resample::kNone, x, dy);
    at::set_num_threads(1);
    RC_ASSERT(relative_error(shared, exact) < 2e-5);
    RC_ASSERT(weight_gradient(weight, Resample::kNone, x, dy).equal(shared));
  }));
  at::set_num_threads(threads);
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
