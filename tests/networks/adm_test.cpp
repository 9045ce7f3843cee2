#include "networks/adm.h"

#include <ATen/ops/full.h>
#include <gmock/gmock.h>

#include "formats/error.h"
#include "networks/ops/pullback.h"
#include "tests/networks/golden.h"

namespace ballast::test {
namespace {

using testing::HasSubstr;

const AdmConfig kPlain{.image_size = 64,
                       .outputs = 3,
                       .width = 32,
                       .multipliers = {1, 2, 3, 4},
                       .blocks = 1,
                       .attention = {16},
                       .heads = 2,
                       .scale_shift = false,
                       .resampling = Resampling::kConvolution};

at::Tensor output_of(const AdmConfig& config, bool is_classifier, const Weights& weights,
                     const at::Tensor& x) {
  const auto timesteps = at::full({x.size(0)}, 500.0, x.device()),
             labels = at::full({x.size(0)}, 207, x.options().dtype(at::kLong));
  return is_classifier ? Classifier(config, weights)(x, timesteps).logits
                       : UNet(config, weights)(x, timesteps, labels);
}

/// The output and the input gradient.
Tensors evaluate(const AdmConfig& config, bool is_classifier, const Weights& weights, int64_t batch) {
  const auto device = weights.placement().device;
  const auto x = pattern("input", {batch, config.channels, config.image_size, config.image_size})
                     .to(device)
                     .requires_grad_();
  const auto output = output_of(config, is_classifier, weights, x);
  return {output, pull_back(output, pattern("cotangent", output.sizes()).to(device), x)};
}

class Golden : public testing::TestWithParam<std::string> {};

TEST_P(Golden, MatchesTheAuthorsCode) {
  const std::string& name = GetParam();
  const bool is_classifier = classifier_presets().contains(name);
  const auto& config =
      name == "adm_plain" ? kPlain : (is_classifier ? classifier_presets() : denoiser_presets()).at(name);
  expect_golden(name, formula_weights(name),
                is_classifier ? layout_of<Classifier>(config) : layout_of<UNet>(config),
                {config.channels, config.image_size, config.image_size}, config.image_size == 64,
                [&](const Weights& weights, const at::Tensor& x) {
                  return output_of(config, is_classifier, weights, x);
                });
}

INSTANTIATE_TEST_SUITE_P(Adm, Golden,
                         testing::Values("adm_plain", "adm64", "adm128", "adm256", "classifier64",
                                         "classifier128", "classifier256"),
                         [](const auto& test) { return test.param; });

TEST(Adm, PresetsHaveThePublishedSizes) {
  using Counts = std::pair<int64_t, size_t>;
  const auto counts = [](const Layout& layout) {
    int64_t values = 0;
    for (const auto& [name, shape] : layout) values += c10::multiply_integers(shape);
    return Counts(values, layout.size());
  };
  EXPECT_EQ(counts(layout_of<UNet>(denoiser_presets().at("adm256_uncond"))), Counts(552'814'086, 566));
  EXPECT_EQ(counts(layout_of<UNet>(denoiser_presets().at("adm512"))), Counts(558'997'638, 645));
  EXPECT_EQ(counts(layout_of<Classifier>(classifier_presets().at("classifier512"))), Counts(54'448'360, 281));
}

TEST(Adm, EveryOptionIsTheSameFusedAndPlain) {
  configure_arithmetic(true);
  const auto check = [](const AdmConfig& config, bool is_classifier) {
    for (const auto device : devices()) {
      const auto run = [&](bool is_plain) {
        at::manual_seed(1);
        return evaluate(config, is_classifier, random_weights({.device = device, .plain = is_plain}), 3);
      };
      const auto fused = run(false), plain = run(true);
      EXPECT_LT(relative_error(fused[0], plain[0]), 1e-4);
      EXPECT_LT(relative_error(fused[1], plain[1]), 1e-4);
    }
  };
  for (const auto resampling : {Resampling::kBlocks, Resampling::kConvolution, Resampling::kPlain}) {
    // These multipliers give a block whose shortcut is a bare concatenation, and a map of one pixel.
    const AdmConfig config{.image_size = 4,
                           .channels = 2,
                           .outputs = 4,
                           .width = 32,
                           .multipliers = {8, 4, 4},
                           .blocks = 1,
                           .attention = {2},
                           .heads = 1,
                           .up_heads = 2,
                           .resampling = resampling,
                           .labels = 300};
    check(config, false);
    for (const auto pool : {Pool::kAdaptive, Pool::kSpatial, Pool::kSpatialV2}) {
      check({.image_size = 14,
             .outputs = 5,
             .width = 32,
             .multipliers = {1, 2, 2},
             .blocks = 1,
             .resampling = resampling,
             .pool = pool},
            true);
    }
  }
}

TEST(Adm, EveryWeightHasTheSameGradientFusedAndPlain) {
  for (const bool scale_shift : {false, true}) {
    AdmConfig config = kPlain;
    config.image_size = 24;
    config.attention = {6};
    // With one channel to a group, a norm would cancel a bias and leave only noise as its gradient.
    config.width = 64;
    config.multipliers = {1, 2, 3};
    config.labels = 300;
    config.scale_shift = scale_shift;
    if (scale_shift) config.resampling = Resampling::kBlocks;
    const auto learned = [&](bool plain) {
      at::manual_seed(1);
      StateDict state;
      for (const auto& [name, shape] : layout_of<UNet>(config))
        state[name] = random_weights({}).take(name, shape).requires_grad_();
      const auto output = output_of(config, false, Weights(state, {.frozen = false, .plain = plain}),
                                    pattern("input", {3, 3, 24, 24}));
      output.mul(pattern("cotangent", output.sizes())).sum().backward();
      return state;
    };
    const StateDict fused = learned(false);
    for (const auto& [name, weight] : learned(true))
      EXPECT_LT(relative_error(fused.at(name).grad(), weight.grad()), 1e-4) << name;
  }
}

TEST(Adm, AMisfitNamesItsTensors) {
  auto state = formula_weights("adm_plain");
  state.erase("out.2.bias");
  state["stray"] = state["out.0.bias"] = at::full({3}, 1.0);
  const auto message = describe_misfit(state, layout_of<UNet>(kPlain));
  EXPECT_THAT(message, HasSubstr("1 missing: out.2.bias [3]"));
  EXPECT_THAT(message, HasSubstr("1 extra: stray [3]"));
  EXPECT_THAT(message, HasSubstr("out.0.bias is [3], not [32]"));
}

TEST(Adm, ImpossibleArchitecturesAreRefused) {
  const auto refusal = [](auto change) {
    AdmConfig config = kPlain;
    change(config);
    return message_of<InputError>([&] { check_denoiser(config); });
  };
  EXPECT_EQ(refusal([](AdmConfig&) {}), "");
  EXPECT_THAT(refusal([](AdmConfig& config) { config.width = 48; }), HasSubstr("multiple of 32"));
  EXPECT_THAT(refusal([](AdmConfig& config) { config.image_size = 60; }), HasSubstr("halved"));
  EXPECT_THAT(refusal([](AdmConfig& config) { config.heads = 5; }), HasSubstr("heads"));
}

}  // namespace
}  // namespace ballast::test
