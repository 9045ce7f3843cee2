// A user's script on Ballast's kernels, against the same file on ATen's.
#include "networks/script.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/conv2d.h>
#include <c10/core/InferenceMode.h>
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <rapidcheck.h>
#include <torch/csrc/autograd/function.h>
#include <torch/csrc/jit/api/module.h>

#include "formats/error.h"
#include "networks/ops/pullback.h"
#include "networks/weights.h"
#include "tests/support/files.h"
#include "tests/support/support.h"

namespace ballast::test {
namespace {

class Scripts : public testing::Test {
 protected:
  /// `body` sees `x`, `w` and `b`. The module is a child of the one that is saved, as layers are.
  void define(const std::string& body, at::IntArrayRef shape) {
    torch::jit::Module layer("Layer");
    layer.register_parameter("w", pattern("w", shape).mul(0.1), false);
    layer.register_parameter("b", pattern("b", shape[0]), false);
    layer.define("def forward(self, x):\n    w, b = self.w, self.b\n    " + body + "\n");
    module_ = torch::jit::Module("Whole");
    module_.register_module("layer", layer);
    module_.define("def forward(self, x):\n    return self.layer.forward(x)\n");
    module_.save(folder_ / "own.pt");
  }

  [[nodiscard]] Script script(at::Device device = at::kCPU) const { return {folder_ / "own.pt", device}; }

  /// The larger relative error of the output and of the input's gradient.
  double error_at(const at::Tensor& input) {
    const auto x = input.detach().requires_grad_();
    const auto own = script()({x})[0], plain = module_.forward({x}).toTensor();
    EXPECT_EQ(own.strides(), plain.strides());
    const auto cotangent = pattern("cotangent", plain.sizes());
    return std::max(relative_error(own, plain),
                    relative_error(pull_back(own, cotangent, x), pull_back(plain, cotangent, x)));
  }

 private:
  TemporaryFolder folder_;
  torch::jit::Module module_;
};

TEST_F(Scripts, AnyConvolutionGivesWhatATenGives) {
  EXPECT_TRUE(rc::check([&] {
    const auto mostly = [](int64_t usual, int64_t other) {
      return *rc::gen::element(usual, usual, usual, usual, usual, other);
    };
    const int64_t inputs = mostly(32, 6), groups = mostly(1, 2), kernel = mostly(3, 1);
    const auto options =
        fmt::format("x, w, {0}, [1, {1}], [{2}, 1], [{3}, {3}]", *rc::gen::element<std::string>("b", "None"),
                    mostly(1, 2), mostly(1, 0), mostly(1, 2));
    define(*rc::gen::arbitrary<bool>()
               ? fmt::format("return torch.conv2d({}, {}).tanh_()", options, groups)
               : fmt::format(
                     "return torch._convolution({}, False, [0, 0], {}, False, False, True, True).tanh_()",
                     options, groups),
           {*rc::gen::element(48, 160), inputs / groups, kernel, kernel});
    const auto x = pattern("x", {mostly(3, 1), inputs, mostly(13, 5), mostly(9, 20)}).mul(0.2);
    RC_ASSERT(error_at(x.contiguous(
                  *rc::gen::element(at::MemoryFormat::Contiguous, at::MemoryFormat::ChannelsLast))) < 2e-5);
  }));
}

TEST_F(Scripts, MayDoWhatBallastsOwnNetworksDoNot) {
  const auto x = pattern("x", {2, 32, 9, 9}).mul(0.2);
  for (const std::string body :
       {"return torch.conv2d(x, w, b, 1, 'same')", "return torch.conv2d(x[0], w, b, 1, 1)",
        "return torch._convolution(x, w, b, [1, 1], [1, 1], [1, 1], True, [0, 0], 1, False, False, True, "
        "True)",
        "return torch.conv2d(x.double(), w.double(), None, 1, 1)",
        "return torch.conv2d(x, w * x.mean(), b, 1, 1)",
        "return torch.conv2d(x, w.mul_(0.5), b * x.mean(), 1, 1)",
        "return torch.linear(x.transpose(1, 3), w.sum([2, 3]), b).tanh_()",
        "return torch.linear(x[0, :, 0, 0], w.sum([2, 3]), b)",
        "energy = torch.linear(torch.conv2d(x, w, b, 1, 1).sin().transpose(1, 3), w.sum([2, "
        "3])).square().sum()\n"
        "    slope = torch.autograd.grad([energy], [x], create_graph=True)[0]\n"
        "    assert slope is not None\n    return slope"}) {
    define(body, {32, 32, 3, 3});
    EXPECT_LT(error_at(x), 2e-5) << body;
  }
}

TEST_F(Scripts, RunOnAnyDeviceInFloat32WhereverTheyWereTraced) {
  configure_arithmetic(true);
  const auto x = pattern("x", {2, 32, 9, 9});
  const auto expected =
      at::conv2d(x, pattern("w", {32, 32, 3, 3}).mul(0.1), pattern("b", 32), 1, 1).add(at::arange(9)).add(1);
  for (const std::string traced_on : {"cpu", "cuda:0", "cuda:7"}) {
    // A trace keeps its process's flags: here timed kernels, and TF32.
    define(fmt::format("y = torch._convolution(x, w, b, [1, 1], [1, 1], [1, 1], False, [0, 0], 1, True, "
                       "False, True, True)\n"
                       "    if x.dim() == 4:\n"
                       "        y = y + torch.arange(9, device=torch.device('{}'))\n"
                       "    return y + torch.ones([9]).{}()",
                       traced_on, traced_on == "cpu" ? "cpu" : "cuda"),
           {32, 32, 3, 3});
    for (const auto device : devices()) {
      const auto out = script(device)({x.to(device)})[0];
      EXPECT_EQ(out.device(), device);
      EXPECT_LT(relative_error(out, expected), 1e-5) << traced_on << " to " << device;
    }
  }
}

TEST_F(Scripts, RunOnBallastsKernelsAndKeepATensErrors) {
  const auto x = pattern("x", {2, 32, 9, 9});
  define("return torch.conv2d(x, w, b, 1, 1)", {32, 32, 3, 3});
  const auto out = script()({x.detach().requires_grad_()})[0];
  EXPECT_THAT(out.grad_fn()->next_edge(0).function->name(), testing::HasSubstr("ballast"));
  EXPECT_THAT(message_of<InputError>([&] { (void)script()({x.narrow(1, 0, 16)}); }),
              testing::HasSubstr("to have 32 channels"));
  const c10::InferenceMode mode;
  EXPECT_TRUE(script()({x.clone()})[0].equal(out));
}

}  // namespace
}  // namespace ballast::test
