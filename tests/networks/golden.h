#pragma once

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <functional>
#include <string>

#include "networks/ops/pullback.h"
#include "networks/weights.h"
#include "tests/support/support.h"

namespace ballast::test {

/// Prints the errors too, for tests/check_gpu.
inline void expect_close(const std::string& name, const Placement& placement, double output, double gradient,
                         double allowed) {
  fmt::print("{} on {} in {}{}: output off by {:.1e}, gradient by {:.1e}\n", name, placement.device.str(),
             c10::toString(placement.precision), placement.plain ? ", plain" : "", output, gradient);
  EXPECT_LT(output, allowed);
  EXPECT_LT(gradient, allowed);
}

/// Compares a network's output and input gradient with golden/networks/NAME, in every precision of every
/// device. `shape` is the input's {C, H, W}. Only a `small` network runs in its plain form, on the stand-in,
/// and in 16 bits on a CPU.
inline void expect_golden(const std::string& name, const StateDict& state, const Layout& layout,
                          at::IntArrayRef shape, bool small,
                          const std::function<at::Tensor(const Weights&, const at::Tensor&)>& network) {
  const auto thinned = [](const at::Tensor& values) {
    const int64_t step = values.numel() > 65536 ? 61 : values.numel() > 8192 ? 7 : 1;
    return values.flatten().slice(0, 0, values.numel(), step);
  };
  ASSERT_EQ(describe_misfit(state, layout), "");
  const auto golden = read_checkpoint(golden_path("networks/" + name + ".safetensors"));
  configure_arithmetic(true);

  for (const auto device : devices()) {
    if (is_standin(device) && !small) continue;
    std::vector<std::pair<Placement, double>> cases{{{device}, 1e-4}};
    if (small) cases.push_back({{.device = device, .plain = true}, 1e-4});
    if (device.is_cuda() || small)
      cases.insert(cases.end(), {{{device, at::kHalf}, 1e-2}, {{device, at::kBFloat16}, 3e-2}});
    for (const auto& [placement, allowed] : cases) {
      const auto x = pattern("input", {1, shape[0], shape[1], shape[2]}).to(device).requires_grad_();
      const auto output = network(Weights(state, placement), x);
      const auto gradient = pull_back(output, pattern("cotangent", output.sizes()).to(device), x);
      expect_close(name, placement, relative_error(thinned(output), golden.at("output")),
                   relative_error(thinned(gradient), golden.at("gradient")), allowed);
    }
  }
}

}  // namespace ballast::test
