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

}  // namespace
}  // namespace ballast::test
