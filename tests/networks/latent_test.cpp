// DiT, the VAE decoder and VGG-19 against their authors' code.
#include <ATen/TensorOperators.h>
#include <ATen/ops/full.h>
#include <ATen/ops/linspace.h>
#include <gtest/gtest.h>

#include "networks/dit.h"
#include "networks/vae.h"
#include "networks/vgg.h"
#include "tests/networks/golden.h"

namespace ballast::test {
namespace {

void check_dit(const std::string& name, const std::string& preset, bool small) {
  const DitConfig& config = dit_presets().at(preset);
  expect_golden(name, formula_weights(name), layout_of<Dit>(config), {4, 32, 32}, small,
                [&](const Weights& weights, const at::Tensor& x) {
                  return Dit(config, weights)(x, at::full({1}, 500.0, x.device()),
                                              at::full({1}, 207, x.options().dtype(at::kLong)));
                });
}

TEST(Dit, SmallMatchesTheAuthorsCode) { check_dit("dit_s", "dit_s_2", true); }
TEST(Dit, ExtraLargeMatchesTheAuthorsCode) { check_dit("dit_xl", "dit256", false); }

TEST(Dit, HasEveryPublishedSize) {
  // Table 1 of Peebles and Xie, in millions, at a patch of 4.
  for (const auto& [preset, millions] :
       {std::pair{"dit_s_4", 33}, {"dit_b_4", 130}, {"dit_l_4", 458}, {"dit_xl_4", 675}}) {
    int64_t values = 0;
    for (const auto& [name, shape] : layout_of<Dit>(dit_presets().at(preset)))
      values += c10::multiply_integers(shape);
    EXPECT_NEAR(static_cast<double>(values) / 1e6, millions, 1) << preset;
  }
}

TEST(Vae, MatchesDiffusersUnderTheOlderNamesToo) {
  StateDict file = formula_weights("vae_decoder");
  file["encoder.conv_in.bias"] = pattern("unused", 4);
  for (const std::string part : {"weight", "bias"}) {
    const std::string block = "decoder.mid_block.attentions.0.";
    for (const auto& [now, before] :
         {std::pair{"to_q.", "query."}, {"to_k.", "key."}, {"to_v.", "value."}, {"to_out.0.", "proj_attn."}})
      file[(block + before).append(part)] = file.extract((block + now).append(part)).mapped();
  }
  expect_golden("vae_decoder", VaeDecoder::tensors_of(file), layout_of<VaeDecoder>(VaeConfig{}), {4, 16, 16},
                true, [](const Weights& weights, const at::Tensor& x) { return VaeDecoder({}, weights)(x); });
}

TEST(Vgg, GivesAdainsLossesAndGradient) {
  const auto state = Vgg::tensors_of(formula_weights("vgg19"));
  ASSERT_EQ(describe_misfit(state, layout_of<Vgg>(VggConfig{})), "");
  const auto golden = read_checkpoint(golden_path("networks/vgg19.safetensors"));
  configure_arithmetic(true);
  for (const auto device : devices()) {
    const auto image = [&](const std::string& name) {
      return ((pattern(name, {1, 3, 50, 66}) + 1) / 2).to(device);
    };
    // In 16 bits, rounding tips a few ReLUs and poolings the other way, and each takes its gradient along.
    for (const auto& [precision, allowed] : {std::pair{at::kFloat, 1e-4}, {at::kHalf, 1e-1}}) {
      const Vgg vgg({}, Weights(state, {device, precision}));
      const auto x = image("input").requires_grad_();
      const Perception seen = vgg(x);
      const auto content = perceptual_loss(seen.content, vgg(image("content")).content);
      const auto style =
          perceptual_loss(seen.style, vgg(image("style") * at::linspace(0, 1, 66, device)).style);
      const auto gradient = pull_back(9000 * content + 18000 * style, at::full({1}, -1.0, device), x);
      expect_close("vgg19", {device, precision},
                   std::max(relative_error(content, golden.at("content_loss").flatten()),
                            relative_error(style, golden.at("style_loss").flatten())),
                   relative_error(gradient.flatten(), golden.at("gradient").flatten()), allowed);
    }
  }
}

}  // namespace
}  // namespace ballast::test
