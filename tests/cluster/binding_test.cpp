#include "cluster/binding.h"

#include <gtest/gtest.h>

#include "formats/atomic_file.h"
#include "tests/support/support.h"

namespace ballast::test {
namespace {

TEST(UsableMemory, IsTheLeastLimitOfAnyEnclosingGroup) {
  const TemporaryFolder root;
  const int64_t host = usable_memory(root.path());
  write_file(root / "proc/self/cgroup", "4:memory:/job_7/step_0\n0::/job_7/step_0\n");
  write_file(root / "sys/fs/cgroup/job_7/step_0/memory.max", "max\n");
  write_file(root / "sys/fs/cgroup/job_8/memory.max", "1\n");
  EXPECT_EQ(usable_memory(root.path()), host);
  write_file(root / "sys/fs/cgroup/job_7/memory.max", "3000\n");
  EXPECT_EQ(usable_memory(root.path()), 3000);
  // A container sees its own group at the top, under whatever name.
  write_file(root / "sys/fs/cgroup/memory/memory.limit_in_bytes", "2000\n");
  EXPECT_EQ(usable_memory(root.path()), 2000);
}

TEST(AGpu, ShowsIfItsDeviceOpensAndItIsNotHidden) {
  const TemporaryFolder root;
  const auto shows = [&](const char* listed) {
    // In a process of its own, whose environment may change.
    return [&root, listed] {
      listed ? setenv("CUDA_VISIBLE_DEVICES", listed, 1) : unsetenv("CUDA_VISIBLE_DEVICES");
      std::_Exit(shows_a_gpu(root.path()) ? 1 : 0);
    };
  };
  write_file(root / "dev/nvidiactl", "");
  write_file(root / "dev/nvidia-uvm", "");
  std::filesystem::create_symlink("withheld", root / "dev/nvidia0");
  EXPECT_EXIT(shows(nullptr)(), testing::ExitedWithCode(0), "");
  write_file(root / "dev/nvidia3", "");
  EXPECT_EXIT(shows(nullptr)(), testing::ExitedWithCode(1), "");
  EXPECT_EXIT(shows("5")(), testing::ExitedWithCode(1), "");
  EXPECT_EXIT(shows("")(), testing::ExitedWithCode(0), "");
  EXPECT_EXIT(shows("-1")(), testing::ExitedWithCode(0), "");
}

TEST(EvenRanks, DivideTheCoresAndFitTheMemory) {
  constexpr int64_t kGiB = int64_t{1} << 30;
  EXPECT_EQ(even_ranks(99, 2, 256 * kGiB), 2);
  EXPECT_EQ(even_ranks(99, 24, 256 * kGiB), 12);
  EXPECT_EQ(even_ranks(5, 24, 256 * kGiB), 4);
  EXPECT_EQ(even_ranks(99, 8, 8 * kGiB), 2);
  EXPECT_EQ(even_ranks(99, 8, kGiB), 1);
}

}  // namespace
}  // namespace ballast::test
