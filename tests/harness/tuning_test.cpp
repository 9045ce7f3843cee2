// Lists that make rows, and the search for a row's scale.
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "harness/experiment/experiment.h"
#include "harness/tune/search.h"
#include "tests/harness/sandbox.h"

namespace ballast::test {
namespace {

using testing::ElementsAre;

class Axes : public Sandbox {
 protected:
  [[nodiscard]] Experiment load(const std::string& text, const Words& overrides = {},
                                const Words& only = {}) const {
    return load_experiment({put(folder / "sweep.yaml", "extends: fashion\n" + text), overrides, only});
  }
  [[nodiscard]] Words names(const std::string& text, const Words& overrides = {},
                            const Words& only = {}) const {
    Words all;
    for (const auto& row : load(text, overrides, only).rows) all.push_back(row.name);
    return all;
  }
};

TEST_F(Axes, ListsMultiplyAndPairedOnesAdvanceTogether) {
  const std::string text =
      "seed: [0, 1]\nmethods:\n  a: {filter: [none, both], scale: [1, 400], paired: [filter, scale]}\n  b: "
      "{seed: 2}";
  EXPECT_THAT(names(text),
              ElementsAre("a/filter=none/scale=1/seed=0", "a/filter=none/scale=1/seed=1",
                          "a/filter=both/scale=400/seed=0", "a/filter=both/scale=400/seed=1", "b"));
  const RowSettings row = load(text).rows[3];
  EXPECT_TRUE(row.process.rule.second_moment && row.process.rule.scale == 400 && row.process.seed == 1);
  EXPECT_EQ(row.captions["sweep"]["axes"]["scale"], "400");
  for (const auto& swept :
       load_experiment(
           {put(folder / "cfg.yaml", "denoiser: fashion\nreference: fashion\nmethods: {a: {cfg: [1, 2]}}")})
           .rows)
    EXPECT_EQ(swept.labelling.classes, 10);
  EXPECT_THAT(names(text, {"seed=7"}, {"a"}),
              ElementsAre("a/filter=none/scale=1", "a/filter=both/scale=400"));
  EXPECT_THAT(names(text, {"methods.b.suppression=[off, 1]"}, {"b/suppression=1"}),
              ElementsAre("b/suppression=1"));
  EXPECT_THAT(
      names("methods: {a: {denoiser: {weights: [x/1.pt, y/1.pt, y/2.pt], multipliers: [1, 2]}}}"),
      ElementsAre("a/denoiser.weights=x/1.pt", "a/denoiser.weights=y/1.pt", "a/denoiser.weights=2.pt"));
}

TEST_F(Axes, MistakesAreNamed) {
  const std::string ten = "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]";
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {"scale: [1, 2]\nseed: [1, 2, 3]\npaired: [scale, seed]", "sweep.yaml:3: seed has 3 values"},
           {"scale: [1, 2]\npaired: [scale, sead]", "'sead' is paired, but it is not set"},
           {"seed: []", "is empty"},
           {"seed: [1, 1]", "a value twice"},
           {"seed: [1, x]", "sweep.yaml:2: seed is 'x'"},
           {fmt::format("seed: {0}\nlambda: {0}\nrho: {0}\nsigma: {0}\nrate: {0}", ten),
            "more than 10000 rows"},
           {"cfg: 2", "set denoiser.label to target"},
           {"methods: {a: {method: dps, guidance: noised}}", "the clean estimate"},
           {"methods: {a: {method: ed_dpm, guide: inpainting}}", "entropy"},
           {"methods: {a: {rescale: true}}", "filter: second"},
           {"methods: {a: {guide: {preset: super_resolution, factor: 3}}}", "does not divide"},
           {"methods: {a: {guide: style}}", "guide.content is missing"},
           {"methods: {a: {guide: inpainting, denoiser: {label: target}}}", "nothing to do with"}}) {
    EXPECT_THAT(message_of<InputError>([&, &typed = text] { (void)load(typed); }), HasSubstr(cause)) << text;
  }
  EXPECT_THAT(message_of<InputError>([&] { (void)load("inputs: {prior: }", {"inputs.prier=x"}); }),
              HasSubstr("it has [prior]"));
}

Search finished(const SearchSpace& space, const std::function<Standing(double scale, double k)>& judge) {
  Search search(space);
  while (!search.candidates().empty()) {
    std::vector<Standing> standings;
    for (const auto point : search.candidates())
      standings.push_back(judge(search.scale_of(point), search.k_of(point)));
    search.report(standings);
  }
  return search;
}

RC_GTEST_PROP(Search, FindsAMinimumToWithinItsGridOnAThirdOfTheBudget, ()) {
  const double best = 100 * std::exp2(*rc::gen::inRange(-70, 70) / 10.0);
  const double k = *rc::gen::element(0, 1);
  const Search search = finished({12.5, 800, k, true, 800}, [&](double scale, double tried) {
    return Standing{0, std::abs(std::log2(scale / best)) + tried};
  });
  RC_ASSERT(std::abs(std::log2(search.scale_of(search.best()) / best)) < 0.26);
  RC_ASSERT(!search.on_edge());
  RC_ASSERT(3 * search.spent() <= search.grid_cost());
}

TEST(Search, HonoursAConstraintFindsKAndAdmitsAnEdge) {
  const auto weaker_is_better = [](double least) {
    return finished({12.5, 800, 0, true, 800},
                    [=](double scale, double) { return Standing{std::max(least - scale, 0.0), scale}; });
  };
  EXPECT_EQ(weaker_is_better(250).scale_of(weaker_is_better(250).best()), 283);
  EXPECT_TRUE(weaker_is_better(0).on_edge());
  const Search with_k = finished({12.5, 800, 1, true, 800}, [](double scale, double k) {
    return Standing{0, std::abs(std::log2(scale * (1 - 0.5 / k) / 100)) + std::abs(k - 2)};
  });
  EXPECT_EQ(with_k.k_of(with_k.best()), 2);
  EXPECT_EQ(with_k.scale_of(with_k.best()), 141);
}

using Tuning = Sandbox;

TEST_F(Tuning, SurvivesAStopAndWritesTheSameRowsAsAFile) {
  put(folder / "t.yaml",
      "extends: small.yaml\nbatch: 4\nsteps: 2\ntuned: first\ntune: {samples: 32, at_least: {accuracy: 0}}\n"
      "methods: {'fil: ter': {filter: both, suppression: 1, scale: 400}, control: {scale: 1, tuned: fixed}}");
  const Json whole = json({"run", "t.yaml", "--out", "whole"})["rows"];
  EXPECT_NE(whole[0]["tuning"]["seed"], whole[0]["settings"]["seed"]);
  EXPECT_EQ(whole[0]["tuning"]["scale"], whole[0]["settings"]["scale"]);
  EXPECT_FALSE(whole[1].contains("tuning"));

  Process first(command({"run", "t.yaml", "--out", "cut", "--commit-every", "0"}));
  ASSERT_TRUE(eventually([&] { return !files("cut/tuning", "images").empty(); }));
  first.signal(SIGTERM);
  ASSERT_THAT(first.wait(), Exits(75));
  EXPECT_NE(ballast({"status", "cut", "--count"}).out, "0\n");
  EXPECT_EQ(ballast({"status", "cut", "--pending"}).out, "2\n");
  EXPECT_EQ(json({"run", "t.yaml", "--out", "cut", "--ranks", "2"})["rows"][0]["tuning"], whole[0]["tuning"]);
  EXPECT_EQ(exported("cut", "fil: ter"), exported("whole", "fil: ter"));
  EXPECT_EQ(json({"run", "t.yaml", "--out", "cut", "--dry-run"})["rows"][0]["reason"], "done");

  ASSERT_THAT(ballast({"tune", "t.yaml", "--out", "cut", "-o", "elsewhere/tuned.yaml"}), Exits(0));
  const Json again = json({"run", "elsewhere/tuned.yaml", "--out", "cut", "--dry-run"})["rows"];
  EXPECT_EQ(again[0]["id"], whole[0]["id"]);
  EXPECT_EQ(again[1]["id"], whole[1]["id"]);

  // A fresh start that is cut short must not bring the old results back.
  Process fresh(command({"run", "t.yaml", "--out", "cut", "--fresh"}));
  ASSERT_TRUE(eventually([&] { return !files("cut/tuning/set-aside", "images").empty(); }));
  fresh.signal(SIGTERM);
  ASSERT_THAT(fresh.wait(), Exits(75));
  const Json left = json({"run", "t.yaml", "--out", "cut", "--dry-run"})["rows"];
  EXPECT_EQ(left[0]["reason"], "tunes first");
  EXPECT_EQ(left[1]["done"], 0);
}

TEST_F(Tuning, NeverPassesOffARowThatMissesItsConstraint) {
  const Words tune{"tune",    "small.yaml",      "--only", "raw", "steps=2",
                   "batch=4", "tune.samples=16", "--out",  "run"};
  EXPECT_THAT(ballast(tune + Words{"tune.at_least.accuracy=2"}).out, HasSubstr("misses the constraints"));
  EXPECT_EQ(json({"run", "run/tuned.yaml", "--dry-run"})["untuned"], Json{"raw"});
  EXPECT_THAT(ballast({"run", "small.yaml", "--dry-run", "tune.minimise.fdi=1"}),
              Fails(2, "did you mean 'fid'"));
  EXPECT_THAT(ballast(tune + Words{"tune.minimise.rmse=1"}), Fails(2, "cannot be tuned by rmse"));
  EXPECT_THAT(ballast(tune + Words{"tune.seed=0"}), Fails(2, "its own seed"));
}

}  // namespace
}  // namespace ballast::test
