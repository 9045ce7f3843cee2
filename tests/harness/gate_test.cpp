#include <ATen/Context.h>
#include <ATen/ops/randint.h>
#include <ATen/ops/randn.h>
#include <rapidcheck.h>

#include <cmath>
#include <regex>

#include "formats/digest.h"
#include "harness/experiment/experiment.h"
#include "harness/gate/baseline_file.h"
#include "harness/gate/findings.h"
#include "harness/gate/shifts.h"
#include "harness/run/image_set.h"
#include "tests/harness/sandbox.h"

namespace ballast::test {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::IsEmpty;

const std::string kAwkward = "a&b <c> 5%_=é,|*x*";

/// The mean of `values`, as a metric.
Estimate mean_of(const std::string& metric, const at::Tensor& values) {
  const auto count = static_cast<double>(values.numel());
  Estimate estimate{.metric = metric,
                    .value = values.mean().item<double>(),
                    .influence = values.sub(values.mean()).div(std::sqrt(count * (count - 1)))};
  set_interval(estimate, MetricRange::kAny, {});
  return estimate;
}

/// Values with exactly this mean, and about this standard error.
at::Tensor around(double mean, double standard_error, int64_t count = 2000) {
  const auto noise = at::randn({count}, at::kDouble);
  return noise.sub(noise.mean()).mul(standard_error * std::sqrt(count)).add(mean);
}

Snapshot row_of(const std::vector<Estimate>& estimates, int seed, const std::string& name = "row") {
  return {{{"name", name},
           {"samples", estimates.at(0).influence.numel()},
           {"extractor", "fashion"},
           {"extractor_sha256", "e"},
           {"reference", "/some/where/reference.npz"},
           {"reference_sha256", "r"},
           {"reference_images", 70},
           {"protocol", "exact"},
           {"settings", {{"seed", seed}}},
           {"metrics", Json::object()}},
          estimates};
}

Verdict verdict_on(const std::string& metric, double before, double after, double standard_error,
                   const RuleOptions& options = {}) {
  return compare({row_of({mean_of(metric, around(before, standard_error))}, 0)},
                 {row_of({mean_of(metric, around(after, standard_error))}, 1)}, Rule(options))
      .verdict();
}

class Verdicts : public testing::Test {
 protected:
  Verdicts() { at::manual_seed(0); }
};

TEST_F(Verdicts, NeedBothSignificanceAndSize) {
  EXPECT_EQ(verdict_on("fid", 1, 1.5, 0.02), Verdict::kRegression);
  EXPECT_EQ(verdict_on("fid", 1, 1.2, 0.02), Verdict::kWithinTolerance);
  EXPECT_EQ(verdict_on("fid", 1, 1.28, 0.02), Verdict::kUndecided);
  EXPECT_EQ(verdict_on("fid", 1, 1.5, 0.3), Verdict::kUndecided);
  EXPECT_EQ(verdict_on("fid", 1, 1, 0.3), Verdict::kUndecided);
  EXPECT_EQ(verdict_on("fid", 1.5, 1, 0.02), Verdict::kBetter);
  EXPECT_EQ(verdict_on("fid", 100, 105, 0.02), Verdict::kWithinTolerance);
  EXPECT_EQ(verdict_on("accuracy", 0.7, 0.6, 0.005), Verdict::kRegression);
  EXPECT_EQ(verdict_on("accuracy", 0.6, 0.7, 0.005), Verdict::kBetter);
  EXPECT_EQ(verdict_on("style_loss", 2, 2.2, 0.005), Verdict::kRegression);
}

TEST_F(Verdicts, BothWaysAChangeForTheBetterCountsToo) {
  const RuleOptions both{.both_ways = true};
  for (const double sign : {-1, 1}) {
    EXPECT_EQ(verdict_on("fid", 2, 2 + sign * 0.5, 0.02, both), Verdict::kDifferent);
    EXPECT_EQ(verdict_on("fid", 2, 2 + sign * 0.28, 0.02, both), Verdict::kUndecided);
    EXPECT_EQ(verdict_on("fid", 2, 2 + sign * 0.2, 0.02, both), Verdict::kWithinTolerance);
  }
}

TEST_F(Verdicts, FollowTheToleranceAndTheChosenMetrics) {
  EXPECT_EQ(verdict_on("fid", 2, 2.2, 0.02, {.tolerances = {"fid=5%"}}), Verdict::kRegression);
  EXPECT_EQ(verdict_on("fid", 2, 2.5, 0.02, {.tolerances = {"fid=1", "0"}}), Verdict::kWithinTolerance);
  EXPECT_EQ(verdict_on("fid", 2, 2.2, 0.02, {.tolerances = {"0"}}), Verdict::kRegression);
  EXPECT_EQ(verdict_on("density", 0.9, 0.5, 0.01), Verdict::kUndecided) << "nothing is gated";
  EXPECT_EQ(verdict_on("density", 0.9, 0.5, 0.01, {.metrics = {"density"}}), Verdict::kRegression);
  EXPECT_EQ(verdict_on("density", 0.9, 0.5, 0.01, {.tolerances = {"density=0.1"}}), Verdict::kRegression);
  EXPECT_THAT(message_of<InputError>([] { verdict_on("fid", 1, 1, 1, {.metrics = {"fid", "rmse"}}); }),
              HasSubstr("no row of the baseline has rmse"));
  for (const char* typed : {"fid=", "fid=-1", "fid=nan", "fid=1x", "%", "fdi=1"})
    EXPECT_THAT(message_of<InputError>([&] { Rule({.tolerances = {typed}}); }), HasSubstr("--tolerance"))
        << typed;
}

TEST_F(Verdicts, AllowForTheNumberOfComparisons) {
  // The first row is worse by 2.5 standard errors.
  std::vector<Snapshot> baseline, run;
  for (int row = 0; row < 30; ++row) {
    baseline.push_back(row_of({mean_of("fid", around(1, 0.2))}, 0, std::to_string(row)));
    run.push_back(row_of({mean_of("fid", around(row == 0 ? 1.71 : 1, 0.2))}, 1, std::to_string(row)));
  }
  EXPECT_EQ(compare({baseline[0]}, {run[0]}, Rule({})).verdict(), Verdict::kRegression);
  EXPECT_EQ(compare({baseline[0]}, {run[0]}, Rule({.alpha = 1e-3})).verdict(), Verdict::kUndecided);
  EXPECT_EQ(compare(baseline, run, Rule({})).verdict(), Verdict::kUndecided);
  EXPECT_EQ(compare(baseline, run, Rule({})).comparisons, 30);
}

TEST_F(Verdicts, FidRaisesNoAlarmAmongFewSamples) {
  const auto judged = [](const std::string& metric, int64_t count) {
    return compare({row_of({mean_of(metric, around(1, 0.01, count))}, 0)},
                   {row_of({mean_of(metric, around(2, 0.01, count))}, 1)}, Rule({}))
        .verdict();
  };
  EXPECT_EQ(judged("fid", 99), Verdict::kUndecided);
  EXPECT_EQ(judged("fid", 100), Verdict::kRegression);
  EXPECT_EQ(judged("rmse", 99), Verdict::kRegression);
}

TEST_F(Verdicts, PairingSeesWhatSharedNoiseHides) {
  const auto before = around(1, 0.5), after = before.add(around(0.4, 0.02));
  const auto judged = [&](int seed) {
    return compare({row_of({mean_of("fid", before)}, 0)}, {row_of({mean_of("fid", after)}, seed)}, Rule({}))
        .rows[0];
  };
  EXPECT_EQ(judged(0).verdict(), Verdict::kRegression);
  EXPECT_NEAR(judged(0).changes[0].difference.standard_error, 0.02, 0.002);
  EXPECT_EQ(judged(1).verdict(), Verdict::kUndecided);
  EXPECT_NEAR(judged(1).changes[0].difference.standard_error, 0.5 * std::sqrt(2), 0.07);
}

TEST_F(Verdicts, FalseAlarmsAndWrongPassesKeepToTheirRates) {
  constexpr int kTrials = 400;
  int alarms = 0, passes = 0;
  const auto drawn = [](double mean, int seed) {
    const auto values = [&] { return at::randn({200}, at::kDouble).add(mean); };
    return std::vector{row_of({mean_of("fid", values()), mean_of("sfid", values())}, seed)};
  };
  const Rule strict({.tolerances = {"0"}}), lenient({.metrics = {"fid"}, .tolerances = {"0.5"}});
  for (int trial = 0; trial < kTrials; ++trial) {
    alarms += compare(drawn(1, 0), drawn(1, 1), strict).verdict() == Verdict::kRegression ? 1 : 0;
    passes += compare(drawn(1, 0), drawn(1.5, 1), lenient).verdict() < Verdict::kUndecided ? 1 : 0;
  }
  // Each is expected in 2.5% of the trials.
  EXPECT_THAT((std::array{alarms, passes}), testing::Each(AllOf(testing::Ge(2), testing::Le(kTrials / 20))));
}

TEST_F(Verdicts, RowsThatCannotBeJudgedAreUndecided) {
  const Snapshot good = row_of({mean_of("fid", around(1, 0.01)), mean_of("recall", around(0.9, 0.001))}, 0);
  const Snapshot worse = row_of({mean_of("fid", around(2, 0.01))}, 0), pending{{{"name", "row"}}};
  const Snapshot other = row_of(good.estimates, 0, "other"),
                 unsampled{{{"name", "theirs"}, {"not_run", "no weights"}}};
  Snapshot statistics = good;
  statistics.estimates[0].influence.reset();
  const auto told = [](const std::vector<Snapshot>& baseline, const std::vector<Snapshot>& run) {
    return findings_as_text(compare(baseline, run, Rule({})));
  };
  EXPECT_THAT(told({good}, {other}), HasSubstr("Undecided: row (the run has no such row)"));
  EXPECT_THAT(told({good}, {pending}), HasSubstr("Undecided: row (the run's row is not finished)"));
  EXPECT_THAT(told({pending}, {good}), HasSubstr("Undecided: row (the baseline's row is not finished)"));
  EXPECT_THAT(told({other}, {other, {{{"name", "row"}, {"error", "NaN"}}}}),
              HasSubstr("Undecided: row (the run's row has failed: NaN)"));
  EXPECT_THAT(told({good}, {row_of({good.estimates[0]}, 0)}), HasSubstr("Undecided: row (recall)"));
  EXPECT_THAT(told({good}, {statistics}), HasSubstr("undecided: statistics alone"));
  EXPECT_THAT(told({unsampled}, {unsampled}), HasSubstr("Undecided: the baseline has no row"));
  EXPECT_THAT(told({good, unsampled}, {good, other, unsampled}),
              AllOf(HasSubstr("'other' is new"), HasSubstr("Pass:")));
  EXPECT_THAT(told({good, other}, {worse}), HasSubstr("Regression, allowing for 2 comparisons: row (FID)"));
}

TEST_F(Verdicts, TheSameFirstImagesDoNotExcuseOtherFigures) {
  Snapshot baseline = row_of({mean_of("fid", around(1, 0.1))}, 0);
  baseline.images = {4, {"a"}, std::vector<int64_t>(Fingerprints::kSums)};
  Snapshot run = baseline;
  run.estimates[0].influence = baseline.estimates[0].influence.mul(1.2);
  EXPECT_EQ(compare({baseline}, {run}, Rule({.tolerances = {"0"}})).verdict(), Verdict::kIdentical);
  run.estimates = {mean_of("fid", around(1, 0.2))};
  EXPECT_EQ(compare({baseline}, {run}, Rule({})).verdict(), Verdict::kUndecided);
  run.estimates = {mean_of("fid", around(3, 0.1))};
  EXPECT_EQ(compare({baseline}, {run}, Rule({})).verdict(), Verdict::kRegression);
}

TEST(Only, TakesRowsSweepsAndNamesWithCommas) {
  const std::set<std::string> rows{"a", "a,b", "ab", "b/seed=0", "b/seed=1"};
  EXPECT_THAT(chosen_names(rows, {"a,b"}), testing::ElementsAre("a,b"));
  EXPECT_THAT(chosen_names(rows, {"b, a"}), testing::ElementsAre("a", "b/seed=0", "b/seed=1"));
  EXPECT_EQ(chosen_names(rows, {}), rows);
}

TEST(BaselineFile, JudgesAsItsRunDoesAndStaysSmall) {
  EXPECT_TRUE(rc::check([] {
    at::manual_seed(between(0, 1000));
    const int64_t count = between(0, 1) == 0 ? between(2, 600) : between(600, 50'000);
    const double size = std::pow(10, between(-4, 2));
    const auto before = around(size, size / 10, count);
    const auto after = before.add(around(size * static_cast<double>(between(-5, 5)) / 10, size / 20, count));
    const std::vector baseline{row_of({mean_of("fid", before)}, 0, kAwkward)};
    const std::vector run{row_of({mean_of("fid", after)}, static_cast<int>(between(0, 1)), kAwkward)};
    const TemporaryFolder folder;
    write_baseline(folder / "baseline.json", baseline);
    RC_ASSERT(fs::file_size(folder / "baseline.json") < 3000U);

    const Rule rule({.tolerances = {"10%"}});
    const Change direct = compare(baseline, run, rule).rows[0].changes[0];
    const Change stored = compare(read_baseline(folder / "baseline.json"), run, rule).rows[0].changes[0];
    const Change swapped = compare(run, baseline, rule).rows[0].changes[0];
    RC_ASSERT(stored.difference.value == direct.difference.value);
    RC_ASSERT(std::abs(stored.difference.standard_error - direct.difference.standard_error) < size / 1000);
    RC_ASSERT(std::abs(swapped.difference.low + direct.difference.high) < size * 1e-9);
    if (direct.verdict == Verdict::kRegression) RC_ASSERT(swapped.verdict == Verdict::kBetter);
    if (direct.verdict < Verdict::kUndecided) RC_ASSERT(direct.difference.high <= direct.tolerance);
  }));
}

TEST(BaselineFile, TheCommittedOneFitsTheGatesExperiment) {
  const auto rows = read_baseline(source_path("results/baseline.json"));
  const auto experiment = load_experiment({source_path("experiments/fashion/gate.yaml")});
  ASSERT_EQ(rows.size(), experiment.rows.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    EXPECT_EQ(rows[i].name(), experiment.rows[i].name);
    EXPECT_EQ(rows[i].record["samples"], experiment.rows[i].samples);
  }
  EXPECT_THAT(read_history(source_path("results/history.jsonl")), Not(IsEmpty()));
}

TEST(Findings, KeepNamesAsText) {
  at::manual_seed(0);
  const auto comparison = compare(
      {row_of({mean_of("fid", around(1, 0.01)), mean_of("kid", around(0, 1))}, 0, kAwkward),
       row_of({mean_of("fid", around(1, 0.01))}, 0, "\"gone\"\n]]>")},
      {row_of({mean_of("fid", around(2, 0.01)), mean_of("kid", around(0, 1))}, 0, kAwkward)}, Rule({}));
  EXPECT_THAT(
      findings_as_junit(comparison),
      AllOf(
          HasSubstr(
              R"(<testsuite name="a&amp;b &lt;c&gt; 5%_=é,|*x*" tests="2" failures="1" errors="0" skipped="1">)"),
          HasSubstr(R"(<testsuite name="&quot;gone&quot; ]]&gt;" tests="1" failures="0" errors="1")"),
          HasSubstr("<failure message=\"regression; from 1.00 to 2.00"), Not(HasSubstr("<c>"))));
  EXPECT_THAT(findings_as_markdown(comparison),
              AllOf(HasSubstr(R"(### a&amp;b &lt;c&gt; 5%\_=é,\|\*x\*: regression)"),
                    HasSubstr("| **FID** | **1.00** | **2.00** |"), Not(HasSubstr("<c>"))));
  EXPECT_EQ(findings_as_json(comparison)["rows"][0]["name"], kAwkward);
}

TEST(Drift, IsEstimatedFromFingerprints) {
  at::manual_seed(0);
  const TemporaryFolder folder;
  const auto prints_of = [&](const at::Tensor& images) {
    write_images(folder / "images.npz", images.to(at::kByte));
    return take_fingerprints(*open_images(folder / "images.npz"));
  };
  const auto before = at::randint(50, 200, {150, 9, 9, 3}), after = before.clone();
  after.narrow(0, 96, 54).add_(20);
  const Drift drift = measure_drift(prints_of(before), prints_of(after)).value_or(Drift());
  EXPECT_EQ(drift.images, 128);
  EXPECT_EQ(drift.identical, 96);
  after.narrow(0, 96, 54).add_(at::randint(-40, 1, {54, 9, 9, 3}));
  const auto exact = after.sub(before).narrow(0, 0, 128).square().mean(at::kDouble).sqrt().item<double>();
  EXPECT_NEAR(measure_drift(prints_of(before), prints_of(after)).value_or(Drift()).rms, exact, 0.1 * exact);
  EXPECT_NEAR(drift.unrelated_rms, 150 / std::sqrt(6), 4);
  EXPECT_FALSE(measure_drift(prints_of(before), prints_of(before.narrow(1, 0, 8))));
}

/// The commits at which shifts begin, for FIDs with a standard error of 0.1. Commits are named by position.
std::vector<std::string> shifts_in(const std::vector<double>& values, bool new_seeds = false) {
  Track track;
  for (const double value : values) {
    const std::string position = std::to_string(track.size());
    track.push_back({.commit = position,
                     .seed = new_seeds ? position : "0",
                     .samples = 1000,
                     .metrics = {{"fid", {value, value - 0.196, value + 0.196}}}});
  }
  std::vector<std::string> commits;
  for (const auto& shift : find_shifts({track}, Rule({})))
    commits.push_back(shift.first.commit + (shift.worse ? " worse" : " better"));
  return commits;
}

TEST(Shifts, BeginAtTheFirstCommitOfTheNewLevel) {
  EXPECT_THAT(shifts_in({1}), IsEmpty());
  EXPECT_THAT(shifts_in({1, 1.1, 0.9, 1.2, 1}), IsEmpty());
  EXPECT_EQ(shifts_in({1, 1.1, 0.9, 2, 2.1, 1.9}), Words{"3 worse"});
  EXPECT_EQ(shifts_in({1, 1, 1, 1, 2, 1, 1}), (Words{"4 worse", "5 better"}));
  // Entry 3 is not significant alone, and entry 4 is.
  EXPECT_EQ(shifts_in({1, 1, 1, 1.4, 1.6, 1.6}), Words{"3 worse"});
  // Repeating a seed is no new evidence.
  const std::vector<double> slight{1, 1, 1, 1, 1, 1, 1.33, 1.33, 1.33, 1.33, 1.33, 1.33};
  EXPECT_THAT(shifts_in(slight), IsEmpty());
  EXPECT_EQ(shifts_in(slight, true), Words{"6 worse"});
}

TEST(Shifts, AreFoundWhereverAStepIsPlanted) {
  EXPECT_TRUE(rc::check([] {
    const int64_t length = between(2, 60), step = between(1, length - 1);
    std::vector<double> values(length);
    for (int64_t i = 0; i < length; ++i)
      values[i] = (i < step ? 1 : 2) + static_cast<double>(between(-10, 10)) / 100;
    RC_ASSERT(shifts_in(values, between(0, 1) == 1) == Words{std::to_string(step) + " worse"});
  }));
}

/// "old" and "new" are copies of the store of format 1.
class Gate : public Sandbox {
 protected:
  Gate() {
    for (const char* name : {"old", "new"})
      fs::copy(source_path("tests/data/store_v1"), folder / name, fs::copy_options::recursive);
  }

  void edit_new(const std::function<void(Json& rows)>& edit) const {
    Json index = read_json(folder / "new/run.json");
    edit(index["rows"]);
    write_json(folder / "new/run.json", index);
  }

  /// With a byte order mark, CRLF and no final newline.
  void save_as_on_windows(const std::string& name) const {
    const std::string text = read_text(folder / name);
    put(folder / name,
        "\xEF\xBB\xBF" + std::regex_replace(text.substr(0, text.size() - 1), std::regex("\n"), "\r\n"));
  }
};

TEST_F(Gate, ExitsByItsVerdict) {
  const Json same = json({"compare", "old", "new"});
  EXPECT_EQ(same["rows"][1]["metrics"]["fid"]["verdict"], "identical");
  EXPECT_EQ(same["rows"][1]["drift"]["identical"], 7);
  const Finished few = ballast({"compare", "old:raw", "new:filter"});
  EXPECT_THAT(few, Exits(4));
  EXPECT_THAT(few.out, AllOf(HasSubstr("scale 1.0 -> 400.0"), HasSubstr("0 of the first 7 images"),
                             HasSubstr("undecided: try")));

  edit_new([](Json& rows) { rows[1].erase("metrics"); });
  EXPECT_THAT(ballast({"compare", "old", "new"}), Exits(4));
  fs::remove_all(Store(folder / "new").images(Store(folder / "new").record("raw")["id"]));
  EXPECT_TRUE(Json::parse(ballast({"compare", "old", "new", "--json"}).out)["rows"][0]["drift"].is_null());
  edit_new([](Json& rows) { rows[0].update({{"protocol", "adm"}, {"reference_sha256", "other"}}); });
  EXPECT_THAT(ballast({"compare", "old", "new"}),
              AllOf(Fails(2, "protocol exact -> adm"), Fails(2, "reference_sha256")));
  EXPECT_THAT(ballast({"compare", "old", "new", "--only", "row"}), Fails(2, "did you mean 'raw'"));
}

TEST_F(Gate, FiguresOfAnotherJudgeAreNotCompared) {
  const auto judge_by = [&](const std::string& digest) {
    edit_new([&](Json& rows) { rows[0]["measures"]["judge"]["sha256"] = digest; });
  };
  judge_by("first");
  EXPECT_THAT(ballast({"compare", "old", "new"}), Fails(2, "measures"));
  EXPECT_THAT(ballast({"report", "new"}).out, HasSubstr("never share a column"));
  json({"compare", "base.json", "new", "--accept"});
  EXPECT_THAT(ballast({"compare", "base.json", "new"}), Exits(0));
  judge_by("second");
  EXPECT_THAT(ballast({"compare", "base.json", "new"}), Fails(2, "measures.judge.sha256 first -> second"));

  // A baseline need not say what judged it.
  Json baseline = read_json(folder / "base.json");
  baseline["rows"][0].erase("measures");
  write_json(folder / "base.json", baseline);
  EXPECT_THAT(ballast({"compare", "base.json", "new"}), Exits(0));

  edit_new([](Json& rows) {
    rows[1]["source"] = "elsewhere.npz";
    rows[1]["metrics"].erase("accuracy");
  });
  EXPECT_THAT(ballast({"report", "new"}).out,
              AllOf(HasSubstr("filter"), Not(HasSubstr("never share a column"))));
}

TEST_F(Gate, ABaselineMovesOnlyWhenAccepted) {
  edit_new([](Json& rows) { rows[0]["name"] = kAwkward; });
  const std::string file = "a & é/base=1,%.json";
  EXPECT_THAT(ballast({"compare", file, "new"}), Fails(2, "--accept"));
  EXPECT_EQ(json({"compare", file, "new", "--accept"})["accepted"], Json({kAwkward, "filter"}));
  EXPECT_THAT(read_text(folder / file), Not(HasSubstr("\"/"))) << "it holds a path";
  save_as_on_windows(file);
  const std::string accepted = read_text(folder / file);
  EXPECT_EQ(json({"compare", file, "new", "--only", kAwkward})["rows"][0]["drift"]["identical"], 7);
  EXPECT_THAT(ballast({"compare", file, "new", "--junit", file}), Fails(2, "is being compared"));
  EXPECT_THAT(ballast({"compare", "small.yaml", "new", "--accept"}),
              Fails(2, "cannot be read as a baseline"));
  EXPECT_THAT(ballast({"compare", "old", "new", "--accept"}), Fails(2, "name a file"));
  edit_new([](Json& rows) { rows[1]["error"] = "it diverged"; });
  EXPECT_THAT(ballast({"compare", file, "new", "--accept"}), Fails(2, "it diverged"));
  EXPECT_EQ(read_text(folder / file), accepted);

  json({"compare", file, "old:raw", "--accept"});
  EXPECT_EQ(read_baseline(folder / file).size(), 3);
  EXPECT_EQ(json({"compare", file, "old", "--accept"})["dropped"], Json::array({kAwkward}));
  put(folder / file, std::regex_replace(accepted, std::regex("\"influence\": \""), "$&1 "));
  EXPECT_THAT(message_of<InputError>([&] { read_baseline(folder / file); }),
              blames(folder / file, "8 influences for 7"));
}

TEST_F(Gate, CatchesAFlippedSignAndSaysWhereItRan) {
  const auto git = [&](const Words& words) {
    return Process(Words{"git", "-C", folder.path(), "-c", "user.name=test", "-c", "user.email=test", "-c",
                         "commit.gpgsign=false"} +
                   words)
        .wait()
        .out;
  };
  git({"init"});
  git({"add", "small.yaml"});
  git({"commit", "-m", "Start"});
  const std::string commit = git({"rev-parse", "HEAD"}).substr(0, 40);
  put(folder / "small.yaml",
      "extends: fashion\nreference: reference.npz\nsamples: 30\nsteps: 4\nbatch: 10\n");
  environment.emplace_back("SLURM_JOB_ID=77");
  const Words run{"run", "small.yaml", "--only", "noised"};
  const Json record = json(run + Words{"methods.noised.scale=4", "--out", "good"})["rows"][0];
  json(run + Words{"methods.noised.scale=-4", "--out", "bad"});
  EXPECT_THAT(ballast({"compare", "good", "bad", "--junit", "out/gate.xml", "--markdown", "out/gate.md"}),
              Exits(3));
  EXPECT_THAT(read_text(folder / "out/gate.xml"), testing::ContainsRegex("name=\"accuracy\">\\s*<failure"));
  EXPECT_THAT(read_text(folder / "out/gate.md"), HasSubstr("| **accuracy** |"));

  const Json& provenance = record["provenance"];
  EXPECT_EQ(provenance["user_commit"], commit);
  EXPECT_EQ(provenance["user_dirty"], true);
  EXPECT_EQ(provenance["job_id"], "slurm:77");
  EXPECT_THAT(provenance["hdf5"].get<std::string>(), testing::MatchesRegex("[0-9]+\\.[0-9]+\\.[0-9]+"));
  EXPECT_EQ(provenance["cpu"], record["sampled_by"][0]["cpu"]);
  for (const auto& [key, name] : {std::pair{"/settings/denoiser/weights_sha256", "denoiser.pt"},
                                  {"/settings/guide/weights_sha256", "classifier_noised.pt"},
                                  {"/extractor_sha256", "judge.pt"}})
    EXPECT_EQ(record[Json::json_pointer(key)], sha256_of_file(source_path("experiments/fashion") / name));
  EXPECT_EQ(record["reference_sha256"], sha256_of_file(folder / "reference.npz"));
  EXPECT_EQ(json({"history", "good"})["entries"][0]["commit"], commit);
}

TEST_F(Gate, ARunWithoutGitStillEnds) {
  write_fashion("some.npz", 100, 8);
  environment.emplace_back("PATH=" + (folder / "nothing").string());
  const Json record = json(
      {"score", "some.npz", "--reference", "reference.npz", "--extractor", "fashion", "--out", "scored"});
  EXPECT_TRUE(record["provenance"].at("user_commit").is_null());
  EXPECT_EQ(json({"compare", "scored", "scored"})["rows"][0]["metrics"]["fid"]["verdict"], "identical");
}

TEST_F(Gate, HistoryNamesTheFirstCommitOfAShift) {
  EXPECT_THAT(ballast({"history"}), Fails(2, "no history file"));
  // The commits are recorded out of their order, as after a bisection.
  for (const auto& [day, fid] : {std::pair{1, 1.0}, {4, 2.1}, {2, 1.05}, {3, 2.0}}) {
    edit_new([&](Json& rows) {
      rows[0].update({{"name", kAwkward}, {"samples", 1000}});
      rows[0]["metrics"]["fid"] = {{"value", fid}, {"low", fid - 0.1}, {"high", fid + 0.1}};
      rows[0]["provenance"].update({{"user_commit", fmt::format("c{}", day)},
                                    {"user_dirty", false},
                                    {"user_commit_time", fmt::format("2027-01-0{}T00:00:00Z", day)}});
    });
    EXPECT_THAT(ballast({"history", "new", "--only", kAwkward}), Fails(0, "1 of 1 rows"));
    if (day == 2) save_as_on_windows("results/history.jsonl");
  }
  const Finished again = ballast({"history", "new:" + kAwkward, "--plot", "plots/history.svg"});
  EXPECT_THAT(again, Fails(0, "there already"));
  EXPECT_THAT(again.out, HasSubstr("Shift at c3: FID of " + kAwkward + " got worse"));
  EXPECT_THAT(read_text(folder / "plots/history.svg"), HasSubstr("<svg"));

  const Json all = json({"history", "old"});
  EXPECT_EQ(all["entries"].size(), 6);
  ASSERT_EQ(all["shifts"].size(), 1);
  EXPECT_EQ(all["shifts"][0]["previous_commit"], "c2");
  put(folder / "results/history.jsonl", read_text(folder / "results/history.jsonl") + "<<<<<<< HEAD\n");
  EXPECT_THAT(ballast({"history", "old"}), Fails(2, "history.jsonl:7"));
}

}  // namespace
}  // namespace ballast::test
