// Signals, kills, lost ranks, damage and full disks.
#include <csignal>
#include <random>
#include <thread>

#include "cluster/world.h"
#include "tests/harness/sandbox.h"

namespace ballast::test {
namespace {

using Faults = Sandbox;

/// Never finishes by itself within a test.
const Words kEndless = kSmall + Words{"samples=100000"};
const Words kEager{"--commit-every", "0"};

void pause_for(double seconds) { std::this_thread::sleep_for(std::chrono::duration<double>(seconds)); }

pid_t find_rank(const Process& launcher, int rank) {
  for (const pid_t pid : launcher.leaves()) {
    if (read_text(fmt::format("/proc/{}/environ", pid))
            .find(fmt::format("OMPI_COMM_WORLD_RANK={}{}", rank, '\0')) != std::string::npos)
      return pid;
  }
  throw std::runtime_error("no such rank");
}

TEST_F(Faults, EveryStopSignalSavesFinishedWorkAndExits75) {
  // Nothing is due for the disk before the signal, so whatever is stored was saved by the stop.
  const auto reported = [&] {
    return read_json(folder / "run/running.json").value("/progress/done"_json_pointer, 0);
  };
  for (const auto& [signal, ranks] :
       {std::pair{SIGTERM, 1}, {SIGTERM, 2}, {SIGINT, 3}, {SIGUSR1, 2}, {SIGUSR2, 1}}) {
    const int64_t before = stored("run");
    Process job(command(kEndless + Words{"--ranks", std::to_string(ranks), "--commit-every", "1h"}));
    ASSERT_TRUE(eventually(
        [&] { return std::filesystem::exists(folder / "run/running.json") && reported() > before; }));
    const int64_t finished = reported();
    job.signal(signal);
    EXPECT_THAT(job.wait(60), Fails(75, "the same command continues"));
    EXPECT_GE(stored("run"), finished);
  }
  ASSERT_THAT(ballast(kSmall), Exits(0));
  ASSERT_THAT(ballast({"run", "small.yaml", "--out", "whole"}), Exits(0));
  EXPECT_EQ(exported("run", "filter"), exported("whole", "filter"));
}

TEST_F(Faults, ATimeLimitAndASignalToOneRankStopThemAll) {
  EXPECT_THAT(Process(command(kEndless + Words{"--time-limit", "2s", "--ranks", "2"})).wait(60), Exits(75));
  const int64_t before = stored("run");
  Process job(command(kEndless + kEager, mpirun(3)));
  ASSERT_TRUE(eventually([&] { return stored("run") > before; }));
  kill(find_rank(job, 2), SIGUSR1);
  EXPECT_THAT(job.wait(60), Exits(75));
}

TEST_F(Faults, RanksDieWithTheirLauncher) {
  Process job(command(kEndless + kEager + Words{"--ranks", "2"}));
  ASSERT_TRUE(eventually([&] { return stored("run") > 0; }));
  const auto ranks = job.leaves();
  ASSERT_EQ(ranks.size(), 2);
  job.signal(SIGKILL);
  EXPECT_TRUE(eventually([&] { return std::ranges::none_of(ranks, is_alive); }, 10));
}

TEST_F(Faults, ADeadOrFrozenRankEndsTheJobAndIsNamed) {
  for (const auto& [signal, rank] : {std::pair{SIGKILL, 1}, {SIGSTOP, 2}, {SIGSTOP, 0}}) {
    const int64_t before = stored("run");
    Process job(command(kEndless + kEager + Words{"--ranks", "3", "--rank-timeout", "3"}));
    ASSERT_TRUE(eventually([&] { return stored("run") > before; }));
    const auto ranks = job.leaves();
    kill(find_rank(job, rank), signal);
    const Finished finished = job.wait(60);
    EXPECT_THAT(finished, testing::AllOf(Fails(1, fmt::format("rank {} ", rank)), Fails(1, host_name())));
    EXPECT_TRUE(eventually([&] { return std::ranges::none_of(ranks, is_alive); }, 10));
  }
}

TEST_F(Faults, ASecondJobIsRefusedWhileStatusIsSafe) {
  Process job(command(kEndless + kEager));
  ASSERT_TRUE(eventually([&] { return stored("run") >= 20; }));
  EXPECT_THAT(ballast(kSmall), Fails(2, "in use by another job"));
  const Json status = json({"status", "run"});
  EXPECT_EQ(status["running"], true);
  EXPECT_GT(status["progress"]["per_second"], 0);
  EXPECT_EQ(status["rows"][0]["state"], "partial");
  EXPECT_EQ(status["rows"][0]["interim"]["samples"], status["rows"][1]["interim"]["samples"]);
  EXPECT_GT(status["rows"][1]["interim"]["metrics"]["fid"]["value"], 0);
  EXPECT_TRUE(job.is_running());
  job.signal(SIGKILL);
  EXPECT_THAT(ballast(kSmall), Exits(0));
}

TEST_F(Faults, AMarkFromAHostThatHasGoneDoesNotBlock) {
  put(folder / "run/running.json", R"({"host": "elsewhere", "pid": 1, "token": 5, "beat": 9})");
  EXPECT_THAT(ballast(kSmall), Exits(0));
}

TEST_F(Faults, DamageIsSetAsideAndSampledAgain) {
  const Json first = json(kSmall)["rows"];
  const std::string raw = exported("run", "raw"), filter = exported("run", "filter"), raw_id = first[0]["id"],
                    filter_id = first[1]["id"];
  const auto pixels = files("run", raw_id + "/images/").at(0);
  flip_byte(pixels, read_text(pixels).find(raw.substr(raw.find('\n') + 785, 784)) + 300);
  EXPECT_THAT(ballast({"export", "run", "--only", "raw", "-o", "x.npz"}), Fails(1, "damaged"));
  std::filesystem::resize_file(files("run", filter_id + "/images/").at(0), 3000);
  flip_byte(files("run", raw_id + "/activations").at(0), 20);
  flip_byte(files("cache", ".h5").at(0), 30'000);

  const Finished mended = ballast(kSmall + Words{"--ranks", "2", "--json"});
  ASSERT_THAT(mended, Fails(0, "set aside"));
  EXPECT_EQ(files("run/set-aside", ".damaged").size(), 3);
  EXPECT_TRUE(exported("run", "raw") == raw && exported("run", "filter") == filter);
  EXPECT_EQ(Json::parse(mended.out)["rows"][0]["metrics"], first[0]["metrics"]);
}

TEST_F(Faults, AFullDiskLeavesAValidStore) {
  const Words larger = kSmall + Words{"samples=40"};
  ASSERT_THAT(ballast({"run", "small.yaml", "samples=40", "--out", "whole"}), Exits(0));
  {
    // Room for a shard of a few samples, but not for a whole row.
    const FullDisk full(20'000);
    EXPECT_THAT(ballast(larger), Fails(1, "File too large"));
    EXPECT_THAT(ballast(larger + kEager), Fails(1, "cannot write"));
  }
  EXPECT_GT(stored("run"), 0);
  EXPECT_THAT(files("run", "unfinished"), testing::IsEmpty());
  EXPECT_THAT(ballast(larger), Exits(0));
  EXPECT_EQ(exported("run", "raw"), exported("whole", "raw"));
  EXPECT_THAT(ballast({"run", "small.yaml", "--out", "/proc/run"}), Fails(1, "/proc/run"));
}

TEST_F(Faults, AWrongLaunchIsRefused) {
  show_gpus(0);
  EXPECT_THAT(Process(command(kSmall, {"SLURM_STEP_NUM_TASKS=4"})).wait(), Fails(2, "srun --mpi=pmix"));
  EXPECT_THAT(Process(command(kSmall, {"SLURM_JOB_GPUS=0"})).wait(), Fails(2, "--device cpu"));
  EXPECT_THAT(Process(command(kSmall + Words{"--ranks", "3"}, mpirun(2))).wait(), Fails(2, "started 2"));
  EXPECT_FALSE(std::filesystem::exists(folder / "run"));
  EXPECT_THAT(Process(command(kSmall + Words{"--device", "cpu"}, {"SLURM_JOB_GPUS=0"})).wait(), Exits(0));
}

/// BALLAST_TEST_KILLS sets the count. A kill comes at a random moment, or as soon as a shard or a merge is
/// being written.
TEST_F(Faults, KillsAtRandomMomentsChangeNoByte) {
  const char* asked = std::getenv("BALLAST_TEST_KILLS");
  const int64_t wanted = asked ? std::stoll(asked) : 8;
  const Words sweep{"run", "small.yaml", "samples=21", "steps=2", "--commit-every", "0"};
  const Json whole = json(sweep + Words{"--out", "whole"})["rows"];
  const std::string raw = exported("whole", "raw"), filter = exported("whole", "filter");
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat.
  int64_t kills = 0, mid_write = 0, mid_merge = 0, runs = 0;
  for (; kills < wanted; ++runs) {
    const std::string out = fmt::format("run{}", runs);
    for (int64_t before = 0;; before = stored(out)) {
      const auto leftovers = files(out, "unfinished");
      const auto writing = [&](const std::string& part) {
        return std::ranges::any_of(files(out + "/rows", part), [&](const auto& path) {
          return path.extension() == ".unfinished" && std::ranges::count(leftovers, path) == 0;
        });
      };
      const size_t rank_count = 1 + random() % 3, moment = random() % 4;
      Process job(command(sweep + Words{"--out", out, "--json", "--ranks", std::to_string(rank_count)}));
      if (moment == 0) pause_for(std::uniform_real_distribution(0.0, 2.0)(random));
      // The ranks are found first, because a write is over in a millisecond.
      if (moment > 0 && rank_count > 1)
        eventually([&] { return !job.is_running() || job.leaves().size() == rank_count; });
      const auto ranks = job.leaves();
      while (moment > 0 && job.is_running() && !writing(moment == 3 ? "/00000-00021-" : ".h5"))
        pause_for(1e-5);
      if (moment == 1) pause_for(std::uniform_real_distribution(0.0, 0.1)(random));
      job.signal(SIGKILL);
      for (const pid_t rank : ranks) {
        if (is_alive(rank)) kill(rank, SIGKILL);
      }
      const Finished finished = job.wait();
      ASSERT_TRUE(eventually([&] { return std::ranges::none_of(ranks, is_alive); }));
      ASSERT_GE(stored(out), before);
      if (finished.status == 0) {
        EXPECT_EQ(Json::parse(finished.out)["rows"][1]["metrics"], whole[1]["metrics"]);
        break;
      }
      ASSERT_THAT(finished, Exits(128 + SIGKILL));
      ++kills;
      if (writing(".h5")) ++(writing("/00000-00021-") ? mid_merge : mid_write);
      if (kills >= wanted && ballast(sweep + Words{"--out", out}).status == 0) break;
    }
    ASSERT_TRUE(exported(out, "raw") == raw && exported(out, "filter") == filter);
    EXPECT_EQ(files(out, "/images/").size(), 2);
    EXPECT_THAT(files(out, "set-aside"), testing::IsEmpty());
  }
  fmt::print("{} kills in {} runs: {} in a write, {} in a merge\n", kills, runs, mid_write, mid_merge);
}

}  // namespace
}  // namespace ballast::test
