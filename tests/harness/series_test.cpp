#include "harness/store/series.h"

#include <ATen/ops/arange.h>
#include <rapidcheck.h>

#include <atomic>

#include "harness/store/shard_writer.h"
#include "tests/harness/sandbox.h"

namespace ballast::test {
namespace {

Arrays samples(int64_t first, int64_t count) {
  const auto index = at::arange(first, first + count, at::kLong);
  return {{"index", index},
          {"images", index.view({-1, 1, 1}).add(at::arange(12).view({3, 4})).to(at::kByte)},
          {"pool", index.sqrt().unsqueeze(1)}};
}

bool holds(Series& series, int64_t index) {
  const Arrays stored = series.read(index, 1), expected = samples(index, 1);
  return std::ranges::all_of(expected,
                             [&](const auto& entry) { return stored.at(entry.first).equal(entry.second); });
}

TEST(Series, AnyShardsMergeIntoOneFileEvenIfInterrupted) {
  EXPECT_TRUE(rc::check([] {
    const TemporaryFolder folder;
    std::set<int64_t> written;
    for (int64_t shards = between(1, 6); shards > 0; --shards) {
      const auto both =
          concatenate({samples(between(0, 40), between(1, 8)), samples(between(0, 40), between(1, 8))});
      for (const auto& index : both.at("index").unbind()) written.insert(index.item<int64_t>());
      write_shard(folder / "series", both, "a");
    }
    message_of<std::logic_error>([&, left = between(0, 12)]() mutable {
      Series(folder / "series").consolidate(folder / "aside", {}, [&] {
        if (left-- == 0) throw std::logic_error("interrupted");
      });
    });
    Series series(folder / "series");
    RC_ASSERT(series.consolidate(folder / "aside", {}, [] {}).empty() &&
              count_entries(folder / "series") == 1);
    for (int64_t index = 0; index < 50; ++index)
      RC_ASSERT((written.contains(index) ? holds(series, index) : !series.has(index)));
  }));
}

/// Whichever byte is hit, the samples that remain are right, and those of other shards all remain.
TEST(Series, NoFlippedByteGivesAWrongSample) {
  const TemporaryFolder folder;
  write_shard(folder / "sound", samples(0, 4), "origin");
  const std::string bytes = read_text(std::filesystem::directory_iterator(folder / "sound")->path());
  int salvaged = 0;
  for (size_t offset = 0; offset < bytes.size(); offset += 7) {
    std::string damaged = bytes;
    damaged[offset] = static_cast<char>(damaged[offset] ^ (1 << offset % 8));
    std::filesystem::remove_all(folder / "series");
    put(folder / "series/a.h5", damaged);
    Series series(folder / "series");
    const bool reported = !series.consolidate(folder / "aside", {}, [] {}).empty();
    const int64_t left = series.count_below(1 << 24);
    EXPECT_TRUE(left == series.count_below(4) && (reported || left == 4)) << offset;
    for (int64_t index = 0; index < 4; ++index)
      EXPECT_TRUE(!series.has(index) || holds(series, index)) << offset;
    salvaged += left == 3 ? 1 : 0;
  }
  EXPECT_GT(salvaged, 0);
}

TEST(Series, CompactionBoundsTheFileCountBesideAReader) {
  const TemporaryFolder folder;
  write_shard(folder.path(), samples(0, 1), "a");
  Series stale(folder.path());
  std::atomic<int64_t> written = 1;
  std::jthread reader([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      const int64_t before = written;
      Series series(folder.path());
      EXPECT_TRUE(series.first_absent() >= before && holds(series, before - 1));
    }
  });
  for (; written < 200; ++written) {
    write_shard(folder.path(), samples(written, 1), "b");
    Series::compact(folder.path(), [] {});
    EXPECT_LT(Series::file_count(folder.path()), 64);
  }
  EXPECT_TRUE(holds(stale, 0));
  EXPECT_EQ(Series(folder.path()).origins(), (Origins{"a", "b"}));
}

TEST(ShardWriter, CommitsByTheClockAndAtTheEnd) {
  const TemporaryFolder folder;
  ShardWriter prompt("a", 0.05, {}), patient("a", 3600, {});
  prompt.add(folder / "prompt", samples(0, 2));
  patient.add(folder / "patient", samples(0, 2));
  patient.add(folder / "patient", samples(6, 2));
  EXPECT_TRUE(eventually([&] { return Series(folder / "prompt").has(1); }));
  EXPECT_EQ(Series::file_count(folder / "patient"), 0);
  patient.finish();
  EXPECT_EQ(Series::file_count(folder / "patient"), 1);
  EXPECT_EQ(Series(folder / "patient").count_below(8), 4);
}

}  // namespace
}  // namespace ballast::test
