// Builds only if the chosen private interfaces are there, and exits 0 only if those called by name are too.
#include <ATen/ops/ones.h>

#define CPU_CAPABILITY DEFAULT
#include "networks/ops/simd/vector.h"
#include "networks/torch_internals.cpp"  // NOLINT(bugprone-suspicious-include): it is the code under test.

int main() {
  const auto ones = at::ones({1, 1, 3, 3});
  const auto convolution = ballast::freeze_convolution(ones, at::ones(1), {}, ones.sizes());
  return convolution(ones).item<float>() == 10 ? 0 : 1;
}
