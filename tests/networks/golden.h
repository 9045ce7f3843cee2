#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>

#include "networks/ops/pullback.h"
#include "networks/weights.h"
#include "tests/support/support.h"

namespace ballast::test {

/// Compares a network's output and input gradient with golden/networks/NAME, in every precision of every
/// device. `shape` is the input's {C, H, W}. A `small` network also runs in its plain form.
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
    std::vector<std::pair<Placement, double>> cases{{{device}, 1e-4}};
    if (small) cases.push_back({{.device = device, .plain = true}, 1e-4});
    if (device.is_cuda())
      cases.insert(cases.end(), {{{device, at::kHalf}, 1e-2}, {{device, at::kBFloat16}, 3e-2}});
    for (const auto& [placement, allowed] : cases) {
      SCOPED_TRACE(testing::Message()
                   << device << " " << placement.precision << " plain " << placement.plain);
      const auto x = pattern("input", {1, shape[0], shape[1], shape[2]}).to(device).requires_grad_();
      const auto output = network(Weights(state, placement), x);
      EXPECT_LT(relative_error(thinned(output), golden.at("output")), allowed);
      const auto gradient = pull_back(output, pattern("cotangent", output.sizes()).to(device), x);
      EXPECT_LT(relative_error(thinned(gradient), golden.at("gradient")), allowed);
    }
  }
}

}  // namespace ballast::test
