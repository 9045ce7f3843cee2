#include <ATen/Context.h>
#include <gmock/gmock.h>

#include <cstdlib>

// NOLINTNEXTLINE(bugprone-exception-escape): a test program may end that way.
int main(int argc, char** argv) {
  // Property tests repeat exactly unless the caller names another seed.
  setenv("RC_PARAMS", "seed=1 max_success=30", 0);
  at::manual_seed(0);
  testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
