// The queue and the collectives. A test starts this program again as several ranks, each of which runs one of
// the disabled tests below.
#include <ATen/ops/arange.h>
#include <gmock/gmock.h>

#include <thread>

#include "cluster/collectives.h"
#include "cluster/stop.h"
#include "cluster/work_queue.h"
#include "tests/support/process.h"
#include "tests/support/support.h"

namespace ballast::test {
namespace {

Finished on_ranks(int ranks, const std::string& test) {
  return Process(mpirun(ranks) + Words{std::filesystem::read_symlink("/proc/self/exe"),
                                       "--gtest_also_run_disabled_tests", "--gtest_filter=*." + test})
      .wait(120);
}

void exchange_uneven_shares(World& world, const Binding& binding, GatherChoice choice,
                            const std::string& name) {
  Collectives collectives(world, binding, choice);
  EXPECT_EQ(collectives.name(), name);
  // Rank r has r rows, so rank 0 has none.
  const int64_t rank = world.rank(), total = int64_t{world.size()} * (world.size() - 1) / 2;
  const auto all = pattern("rows", {total, 100'000}).to(binding.device);
  const auto gathered =
      collectives.gather(rank == 0 ? at::Tensor() : all.narrow(0, rank * (rank - 1) / 2, rank));
  EXPECT_TRUE(total == 0 ? !gathered.defined() : gathered.equal(all));
  for (const auto dtype : {at::kFloat, at::kDouble, at::kLong}) {
    const auto values = at::arange(5, at::device(binding.device).dtype(dtype)), own = values.mul(rank);
    collectives.sum(own);
    EXPECT_TRUE(own.equal(values.mul(total)));
  }
}

TEST(DISABLED_Rank, Gathers) {
  World world(30);
  const Binding binding = bind_rank(world, DeviceChoice::kAuto);
  exchange_uneven_shares(world, binding, GatherChoice::kMpi, "MPI");
  if (binding.device.is_cpu()) return;
  // NCCL takes several ranks on one GPU only if they seem to be on different hosts.
  setenv("NCCL_HOSTID", ("host" + std::to_string(world.rank())).c_str(), 1);
  setenv("NCCL_SOCKET_IFNAME", "lo", 1);
  setenv("NCCL_IB_DISABLE", "1", 1);
  exchange_uneven_shares(world, binding, GatherChoice::kNccl, "NCCL");
  std::cout << "gathered over NCCL\n";
}

TEST(DISABLED_Rank, TakesTasks) {
  World world(30);
  std::vector<Task> tasks(60);
  for (int64_t i = 0; i < 60; ++i) tasks[i] = {i % 2, i};
  std::string taken(60, '0');
  {
    WorkQueue queue(world, tasks, 2);
    // Rank 0 holds one task until the others have done the rest, which they can only if it still answers.
    while (const auto task = queue.next()) {
      ++taken[task->item];
      if (task->item == 21) queue.fail_group();
      if (world.leads() && task->item != 21) eventually([&] { return queue.tallies()[0].finished >= 29; });
    }
  }
  const auto all = world.from_all(taken);
  for (int item = 0; item < 60; ++item) {
    const auto times = std::ranges::count(all, '1', [&](const std::string& own) { return own[item]; });
    EXPECT_TRUE(item % 2 == 0 || item <= 21 ? times == 1 : times <= 1) << item;
  }
}

TEST(DISABLED_Rank, FailsWhileOthersWait) {
  World world(30);
  const bool fails = world.rank() == 1;
  if (!fails) {
    EXPECT_THROW(world.from_all("never read"), PeerLeft);
  }
  const auto outcomes = world.conclude(fails ? Outcome{2, "the cause"} : Outcome{});
  EXPECT_TRUE(outcomes[1].status == 2 && outcomes[1].message == "the cause" && outcomes[2].status == 0);
}

TEST(DISABLED_Rank, NeverReachesACollective) {
  World world(1);
  if (world.rank() == 1) world.expect_progress("is stuck in a trial");
  if (world.rank() == 1) std::this_thread::sleep_for(std::chrono::hours(1));
  world.meet();
  FAIL() << "the job should have been ended";
}

TEST(Ranks, GatherUnevenAndEmptyShares) {
  for (const int ranks : {1, 3}) {
    const Finished finished = on_ranks(ranks, "Gathers");
    EXPECT_EQ(finished.status, 0) << finished;
    EXPECT_EQ(finished.out.find("gathered over NCCL") != std::string::npos, devices().size() > 1);
  }
}

TEST(Ranks, ASlowRankDelaysNobodyAndNoTaskIsRepeated) {
  const Finished finished = on_ranks(3, "TakesTasks");
  EXPECT_EQ(finished.status, 0) << finished;
}

TEST(Ranks, AFailureReachesEveryRank) {
  const Finished finished = on_ranks(3, "FailsWhileOthersWait");
  EXPECT_EQ(finished.status, 0) << finished;
}

TEST(Ranks, AStalledRankEndsTheJob) {
  const Finished finished = on_ranks(2, "NeverReachesACollective");
  EXPECT_EQ(finished.status, 1);
  EXPECT_THAT(finished.err, testing::HasSubstr("rank 1 on host " + host_name() + " is stuck in a trial"));
}

}  // namespace
}  // namespace ballast::test
