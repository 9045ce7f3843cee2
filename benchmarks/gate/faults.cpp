// How often the gate raises an alarm on pairs of runs that are drawn from stored activations: with nothing
// changed, and with a planted fault. Exits 1 if false alarms pass 7%.
#include <ATen/Context.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/rand.h>
#include <ATen/ops/where.h>
#include <CLI/CLI.hpp>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <random>

#include "formats/error.h"
#include "harness/common/protocol.h"
#include "harness/gate/comparison.h"
#include "harness/store/series.h"
#include "harness/store/store.h"

namespace ballast {
namespace {

constexpr double kMostFalseAlarms = 0.07;

struct Arguments {
  std::string pool;
  std::vector<std::string> faults;
  std::vector<int64_t> counts{20, 50, 100, 200, 500}, dropped;
  int64_t trials = 500;
  bool null = false;
};

/// A finished row with cyclic labels.
struct Pool {
  Json record;
  int64_t size, classes;
  Arrays arrays;
};

Pool read_pool(const std::string& path) {
  const auto row = Store::find_row(path);
  if (!row) throw InputError("{} is neither a run nor RUN:ROW", path);
  const Json record = row->first.record(row->second);
  if (!why_unscored(record).empty() || record.at("settings").at("labels") != "cyclic")
    throw InputError("{} is not a finished row with cyclic labels", path);
  return {record, record.at("samples"), record.at("settings").at("classes"),
          Series(row->first.activations(record)).read(0, record.at("samples"))};
}

Population read_reference(const Json& record) {
  const auto extractor =
      load_extractor(record.at("extractor"), record.at("extractor_weights").get<std::string>(), at::kCPU);
  const auto images = open_images(record.at("reference").get<std::string>());
  return {extractor->extract(images->read(0, images->size()).at(0))};
}

/// A shuffle of the first `size` indices within each class. Draws from its two ends share no sample while
/// together they fit.
class Deck {
 public:
  Deck(int64_t size, int64_t classes)
      : cards_(at::rand({size / classes, classes})
                   .argsort(int64_t{0})
                   .mul(classes)
                   .add(at::arange(classes, at::kLong))) {}

  /// Their labels cycle through the first `classes`, as a run's do.
  [[nodiscard]] at::Tensor from_top(int64_t count, int64_t classes) const {
    return cards_.slice(1, 0, classes).flatten().narrow(0, 0, count);
  }
  [[nodiscard]] at::Tensor from_bottom(int64_t count) const {
    return cards_.flip(0).flatten().narrow(0, 0, count);
  }

 private:
  at::Tensor cards_;
};

using Pair = std::pair<Snapshot, Snapshot>;

/// The gate's verdicts on some comparisons.
struct Tally {
  double trials = 0, strict_alarms = 0;
  std::map<Verdict, double> verdicts;
  std::map<std::string, int> causes;

  void add(const std::vector<Snapshot>& baseline, const std::vector<Snapshot>& run) {
    static const Rule usual({}), strict({.tolerances = {"0"}});
    const Comparison comparison = compare(baseline, run, usual);
    ++trials;
    ++verdicts[std::max(comparison.verdict(), Verdict::kWithinTolerance)];
    strict_alarms += compare(baseline, run, strict).verdict() == Verdict::kRegression ? 1 : 0;
    for (const auto& row : comparison.rows) {
      for (const auto& change : row.changes) {
        if (change.gated && change.verdict == Verdict::kRegression) ++causes[change.metric];
      }
    }
  }

  /// Returns the share of alarms with no tolerance.
  double report(const std::string& name, int64_t count) {
    const auto percent = [&](Verdict verdict) { return 100 * verdicts[verdict] / trials; };
    fmt::print("{:36} {:7} {:6} {:6.1f} {:9.1f} {:6.1f} {:11.1f}  {}\n", name, count, trials,
               percent(Verdict::kWithinTolerance), percent(Verdict::kUndecided),
               percent(Verdict::kRegression), 100 * strict_alarms / trials, causes);
    std::fflush(stdout);
    return strict_alarms / trials;
  }
};

class Study {
 public:
  explicit Study(const Arguments& given)
      : trials_(given.trials),
        pool_(read_pool(given.pool)),
        scorer_(read_reference(pool_.record), Protocol::kExact) {}

  /// Two seeds; one seed, of whose images a change of rounding has replaced half; and sweeps of ten rows.
  [[nodiscard]] bool unchanged(int64_t count) const {
    if (!fits("unchanged", count, 2 * cycles(count, pool_.classes), pool_)) return true;
    Tally other_seed, same_seed, sweeps;
    std::vector<Pair> pairs;
    for (int64_t trial = 0; trial < trials_; ++trial) {
      const Deck deck(pool_.size, pool_.classes);
      const auto first = deck.from_bottom(count), second = deck.from_top(count, pool_.classes);
      const auto& [baseline, run] = pairs.emplace_back(draw(pool_, first, 0), draw(pool_, second, 1));
      other_seed.add({baseline}, {run});
      same_seed.add({baseline}, {draw(pool_, at::where(at::rand({count}).lt(0.5), first, second), 0)});
    }
    std::mt19937 random(count);
    for (int64_t trial = 0; trial < trials_; ++trial) {
      std::vector<Pair> chosen;
      std::ranges::sample(pairs, std::back_inserter(chosen), 10, random);
      std::vector<Snapshot> baseline, run;
      for (auto& [before, after] : chosen) {
        before.record["name"] = after.record["name"] = std::to_string(run.size());
        baseline.push_back(before);
        run.push_back(after);
      }
      sweeps.add(baseline, run);
    }
    return std::ranges::max({other_seed.report("unchanged, another seed", count),
                             same_seed.report("unchanged, same seed", count),
                             sweeps.report("unchanged, ten rows", count)}) <= kMostFalseAlarms;
  }

  /// `faulty` has the pool's seed. A draw takes half of it at most, or all trials would be much the same.
  void fault(const std::string& name, const Pool& faulty, int64_t count) const {
    const Pool& smaller = faulty.size < pool_.size ? faulty : pool_;
    if (!fits(name, count, 2 * cycles(count, pool_.classes), smaller)) return;
    Tally same_seed, other_seed;
    for (int64_t trial = 0; trial < trials_; ++trial) {
      const Deck deck(smaller.size, pool_.classes);
      const auto own = deck.from_bottom(count);
      const Snapshot run = draw(faulty, own, 0);
      same_seed.add({draw(pool_, own, 0)}, {run});
      other_seed.add({draw(pool_, deck.from_top(count, pool_.classes), 1)}, {run});
    }
    same_seed.report(name + ", same seed", count);
    other_seed.report(name + ", another seed", count);
  }

  /// The last classes are never asked for, so accuracy has nothing to notice.
  void drop_classes(int64_t dropped, int64_t count) const {
    const int64_t kept = pool_.classes - dropped;
    const auto name = fmt::format("{} of {} classes dropped", dropped, pool_.classes);
    if (kept < 1) throw InputError("{} leaves none", name);
    if (!fits(name, count, cycles(count, pool_.classes) + cycles(count, kept), pool_)) return;
    Tally tally;
    for (int64_t trial = 0; trial < trials_; ++trial) {
      const Deck deck(pool_.size, pool_.classes);
      tally.add({draw(pool_, deck.from_bottom(count), 0)}, {draw(pool_, deck.from_top(count, kept), 1)});
    }
    tally.report(name, count);
  }

 private:
  static int64_t cycles(int64_t count, int64_t classes) { return (count + classes - 1) / classes; }

  static bool fits(const std::string& name, int64_t count, int64_t needed_cycles, const Pool& pool) {
    const bool enough = needed_cycles * pool.classes <= pool.size;
    if (!enough) fmt::print("{:36} {:7} a pool of {} is too small to tell\n", name, count, pool.size);
    return enough;
  }

  /// The row that a run of these samples would have left.
  [[nodiscard]] Snapshot draw(const Pool& pool, const at::Tensor& indices, int seed) const {
    const auto take = [&](const char* name) { return pool.arrays.at(name).index_select(0, indices); };
    const auto labels = indices.remainder(pool.classes);
    const Population samples{
        {take("pool"), take("spatial"), take("logits")}, {}, {}, labels, labels.max().item<int64_t>() + 1};
    Json record = protocol_of(pool.record);
    record.update(
        {{"name", "row"}, {"samples", indices.numel()}, {"settings", {{"seed", seed}}}, {"metrics", {}}});
    return {record, scorer_.score(samples).estimates};
  }

  int64_t trials_;
  Pool pool_;
  Scorer scorer_;
};

bool measure(const Arguments& given) {
  at::manual_seed(0);
  const Study study(given);
  fmt::print("{:36} samples trials  pass% undecided% alarm% at tolerance 0  alarms by metric\n", "");
  bool good = true;
  for (const int64_t count : given.null ? given.counts : std::vector<int64_t>())
    good &= study.unchanged(count);
  for (const auto& path : given.faults) {
    const Pool faulty = read_pool(path);
    for (const int64_t count : given.counts)
      study.fault(std::filesystem::path(path).filename(), faulty, count);
  }
  for (const int64_t dropped : given.dropped) {
    for (const int64_t count : given.counts) study.drop_classes(dropped, count);
  }
  return good;
}

}  // namespace
}  // namespace ballast

int main(int argc, char** argv) try {
  ballast::Arguments given;
  CLI::App app("Measures the gate's false alarms, and the sample counts at which it catches faults");
  app.add_option("pool", given.pool, "RUN:ROW, whose samples stand for the sound method")->required();
  app.add_flag("--unchanged", given.null, "Draw both sides from the pool");
  app.add_option("--fault", given.faults, "RUN:ROW with the pool's seed and a fault");
  app.add_option("--drop", given.dropped, "Leave out this many classes")->check(CLI::PositiveNumber);
  app.add_option("--counts", given.counts)->check(CLI::PositiveNumber);
  app.add_option("--trials", given.trials)->check(CLI::PositiveNumber);
  CLI11_PARSE(app, argc, argv);
  return ballast::measure(given) ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
