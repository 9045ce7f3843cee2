#include "formats/checkpoint.h"

#include <ATen/ops/arange.h>
#include <gmock/gmock.h>

#include "formats/error.h"
#include "tests/support/support.h"

namespace ballast::test {
namespace {

void expect_golden_state(const StateDict& state) {
  const auto plain = at::arange(24, at::kFloat).div(4).view({2, 3, 4});
  const StateDict expected = {{"plain", plain},
                              {"transposed", plain[1].t()},
                              {"half", plain.to(at::kHalf)},
                              {"bfloat", plain.to(at::kBFloat16)},
                              {"double", plain.to(at::kDouble)},
                              {"parameter", plain},
                              {"count", at::arange(8)[7]}};
  ASSERT_EQ(state.size(), expected.size());
  for (const auto& [name, tensor] : expected) {
    EXPECT_EQ(state.at(name).scalar_type(), tensor.scalar_type()) << name;
    EXPECT_TRUE(state.at(name).equal(tensor)) << name;
  }
}

TEST(Checkpoint, ReadsEveryContainer) {
  for (const std::string name : {"state_zip.pt", "state_legacy.pt", "state.safetensors"}) {
    SCOPED_TRACE(name);
    expect_golden_state(read_checkpoint(golden_path("files/" + name)));
  }
  expect_golden_state(read_checkpoint(golden_path("files/training_run.pt"), {.key = "ema"}));
  EXPECT_GT(read_checkpoint(source_path("experiments/fashion/denoiser.pt")).size(), 100);
}

}  // namespace
}  // namespace ballast::test
