#include "metrics/score.h"

#include <ATen/Context.h>
#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/eye.h>
#include <ATen/ops/one_hot.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/randperm.h>
#include <ATen/ops/zeros.h>
#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <barrier>
#include <cmath>
#include <thread>

#include "formats/error.h"
#include "metrics/frechet.h"
#include "metrics/interval.h"
#include "metrics/manifold.h"
#include "metrics/statistics.h"
#include "tests/metrics/helpers.h"
#include "tests/support/support.h"

namespace ballast {
namespace {

using test::estimate_of;
using test::rows_at;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

Population gaussian(int64_t count, at::Device device = at::kCPU, int64_t width = 12) {
  const auto pool = at::randn({count, width}).add(1).to(device);
  return {.activations = {pool, pool.slice(1, 0, 5).square(), 3 * pool.slice(1, 0, 4)},
          .labels = at::arange(count, at::kLong).remainder(4)};
}

Scores score(const Population& reference, const Population& samples, Protocol protocol = Protocol::kExact,
             ScoreOptions options = {}) {
  return Scorer(reference, protocol, {}, options).score(samples);
}

std::vector<std::string> names_of(const Scores& scores) {
  std::vector<std::string> names;
  names.reserve(scores.estimates.size());
  for (const auto& estimate : scores.estimates) names.push_back(estimate.metric);
  return names;
}

/// Threads stand in for ranks.
std::vector<Scores> score_together(int workers, const Population& reference, const Population& samples,
                                   Protocol protocol, ScoreOptions options) {
  std::barrier meeting(workers);
  std::vector<at::Tensor> parts(workers);
  std::vector<Scores> results(workers);
  const auto work = [&](int index) {
    const auto sum = [&, index](at::Tensor& part) {
      EXPECT_TRUE(part.is_contiguous());
      EXPECT_EQ(part.device(), reference.activations.pool.device());
      parts[index] = part.clone();
      meeting.arrive_and_wait();
      part.zero_();
      for (const auto& other : parts) part.add_(other);
      meeting.arrive_and_wait();
    };
    results[index] = Scorer(reference, protocol, {index, workers, sum}, options).score(samples);
  };
  std::vector<std::thread> threads;
  threads.reserve(workers);
  for (int index = 0; index < workers; ++index) threads.emplace_back(work, index);
  for (auto& thread : threads) thread.join();
  return results;
}

/// KID is a small difference of float32 kernel values of order one, which sets the tolerance.
void assert_same_but_for_rounding(const Scores& a, const Scores& b) {
  RC_ASSERT(names_of(a) == names_of(b));
  for (const auto& one : a.estimates) {
    const auto other = estimate_of(b, one.metric);
    RC_ASSERT(std::abs(one.value - other.value) <= (one.metric == "kid" ? 1e-5 : 1e-9));
    RC_ASSERT(std::abs(one.low - other.low) + std::abs(one.high - other.high) <= 1e-4);
  }
}

/// Checks `property` on seeded sets of random sizes, on every device.
void for_random_sets(const std::function<void(const Population&, const Population&)>& property) {
  for (const auto device : test::devices()) {
    EXPECT_TRUE(rc::check([&] {
      at::manual_seed(*rc::gen::arbitrary<uint32_t>());
      const auto size = rc::gen::resize(100, rc::gen::inRange(6, 70));
      const auto reference = gaussian(*size, device);
      property(reference, gaussian(*size, device));
    }));
  }
}

TEST(ScoreProperty, WorkerCountChangesNoBit) {
  for_random_sets([](const Population& reference, const Population& samples) {
    const auto protocol = *rc::gen::element(Protocol::kExact, Protocol::kAdm);
    const ScoreOptions options{.block = *rc::gen::inRange(16, 80)};
    const auto alone = score(reference, samples, protocol, options);
    for (const auto& shared :
         score_together(*rc::gen::element(2, 3, 5), reference, samples, protocol, options)) {
      RC_ASSERT(names_of(shared) == names_of(alone));
      for (const auto& one : alone.estimates) {
        const auto other = estimate_of(shared, one.metric);
        RC_ASSERT(one.value == other.value && one.low == other.low && one.high == other.high);
        RC_ASSERT(one.influence.equal(other.influence));
      }
    }
  });
}

TEST(ScoreProperty, BlockSizeChangesNothing) {
  for_random_sets([](const Population& reference, const Population& samples) {
    assert_same_but_for_rounding(score(reference, samples), score(reference, samples, Protocol::kExact,
                                                                  {.block = *rc::gen::inRange(5, 40)}));
  });
}

TEST(ScoreProperty, OrderChangesNothing) {
  for_random_sets([](const Population& reference, const Population& samples) {
    const auto shuffled = [](const Population& set) {
      return rows_at(set, at::randperm(set.labels.size(0), at::kLong));
    };
    assert_same_but_for_rounding(score(reference, samples), score(shuffled(reference), shuffled(samples)));
  });
}

TEST(ScoreProperty, SetAgainstItselfIsPerfect) {
  for_random_sets([](const Population& set, const Population&) {
    const auto scores = score(set, rows_at(set, at::randperm(set.labels.size(0), at::kLong)));
    for (const char* metric : {"fid", "sfid"}) RC_ASSERT(estimate_of(scores, metric).value == 0);
    for (const char* metric : {"precision", "recall", "coverage"})
      RC_ASSERT(estimate_of(scores, metric).value == 1);
    // Each ball's fifth neighbour lies exactly on its edge, so this holds only if ties are exact.
    RC_ASSERT(std::abs(estimate_of(scores, "density").value - 1) < 1e-12);
  });
}

TEST(ScoreProperty, CollapsedModelHasHighPrecisionAndLowRecall) {
  for_random_sets([](const Population& reference, const Population& samples) {
    const auto spread = *rc::gen::element(0.0, 1e-3);
    const auto scores =
        score(reference, {{reference.activations.pool[0] + spread * samples.activations.pool}});
    RC_ASSERT(estimate_of(scores, "precision").value == 1);
    RC_ASSERT(estimate_of(scores, "recall").value * static_cast<double>(reference.labels.size(0)) < 1.5);
    for (const auto& estimate : scores.estimates) {
      RC_ASSERT(estimate.low <= estimate.value && estimate.value <= estimate.high);
    }
  });
}

TEST(Score, SortedClassesRuinOnlyTheAdmInceptionScore) {
  for (const auto device : test::devices()) {
    const Population reference{.pool = statistics_of(at::randn({50, 10}).to(device))};
    const auto classes = at::arange(10000, at::kLong).div(1000, "floor");
    const auto logits = (30 * at::one_hot(classes) + at::randn({10000, 10})).to(device);
    const auto value = [&](const at::Tensor& rows, Protocol protocol) {
      return estimate_of(score(reference, {{rows, {}, rows}}, protocol), "inception_score").value;
    };
    EXPECT_NEAR(value(logits, Protocol::kAdm), 5, 1e-6);
    EXPECT_NEAR(value(logits, Protocol::kExact), 10, 0.02);
    EXPECT_NEAR(value(logits.flip(0), Protocol::kExact), value(logits, Protocol::kExact), 1e-12);
    const auto one_more = at::cat({logits, logits.slice(0, 0, 1)});
    EXPECT_NEAR(value(one_more, Protocol::kExact), 10, 0.02);
    EXPECT_NEAR(value(one_more, Protocol::kAdm), (5 + 5 + 1) / 3.0, 1e-6);
  }
}

/// Precision and recall from whole matrices, with every step in the type of the features.
std::pair<double, double> plain_precision_recall(const at::Tensor& reference, const at::Tensor& samples) {
  const auto distances = [](const at::Tensor& u, const at::Tensor& v) {
    const auto products = u.to(at::kDouble).mm(v.to(at::kDouble).t()).to(u.scalar_type());
    return (u.square().sum(1, true) - 2 * products + v.square().sum(1)).clamp_min(0).to(at::kDouble);
  };
  const auto radii = [&](const at::Tensor& u) { return std::get<0>(distances(u, u).kthvalue(4, 1)); };
  const auto across = distances(reference, samples);
  return {(across <= radii(reference).unsqueeze(1)).any(0).mean(at::kDouble).item<double>(),
          (across <= radii(samples)).any(1).mean(at::kDouble).item<double>()};
}

TEST(Score, AdmProtocolRoundsToHalfUnlessThatOverflows) {
  // Far from the origin, half precision is coarse enough to move the result. On this grid float32 is exact.
  const auto draw = [](int64_t count) { return (at::randn({count, 6}) * 16).round() / 16 + 20; };
  const auto reference = draw(300), samples = draw(400);
  const auto exact = plain_precision_recall(reference.to(at::kDouble), samples.to(at::kDouble));
  const auto half = plain_precision_recall(reference.to(at::kHalf), samples.to(at::kHalf));
  ASSERT_NE(exact, half);
  for (const auto device : test::devices()) {
    const auto result = [&](double scale, Protocol protocol) {
      const auto scores =
          score({{reference * scale}}, {{samples * scale}}, protocol, {.block = 128, .device = device});
      return std::pair{estimate_of(scores, "precision").value, estimate_of(scores, "recall").value};
    };
    EXPECT_EQ(result(1, Protocol::kExact), exact);
    EXPECT_EQ(result(1, Protocol::kAdm), half);
    EXPECT_EQ(result(16, Protocol::kAdm), exact);
  }
}

TEST(Score, ExactProtocolSeesThroughFloat32Cancellation) {
  const auto reference = at::randn({300, 6}) + 200, samples = at::randn({400, 6}) + 200;
  const auto [precision, recall] = plain_precision_recall(reference.to(at::kDouble), samples.to(at::kDouble));
  for (const auto device : test::devices()) {
    const auto scores = score({{reference}}, {{samples}}, Protocol::kExact, {.device = device});
    EXPECT_DOUBLE_EQ(estimate_of(scores, "precision").value, precision);
    EXPECT_DOUBLE_EQ(estimate_of(scores, "recall").value, recall);
  }
}

TEST(Score, BlocksCoverEveryPairOnceAcrossTheAdmBlockEdge) {
  const scoring::Points points(at::zeros({10007, 1}), Protocol::kAdm);
  int64_t pairs = 0;
  scoring::for_each_block(points, points, 3000, {}, [&](const scoring::Block& block) {
    pairs += block.products.numel() * (block.rows.first == block.columns.first ? 1 : 2);
  });
  EXPECT_EQ(pairs, 10007 * 10007);
}

TEST(Score, FewSamplesLeaveMetricsOutWithANote) {
  for (const auto device : test::devices()) {
    const Scorer scorer(gaussian(50, device), Protocol::kExact);
    for (const int64_t count : {1, 2, 3, 4}) {
      const auto scores = scorer.score(gaussian(count));
      EXPECT_EQ(scores.estimates.size(), count == 1 ? 2 : count < 4 ? 8 : 9);
      for (const auto& estimate : scores.estimates) {
        EXPECT_TRUE(estimate.low <= estimate.value && estimate.value <= estimate.high &&
                    estimate.low < estimate.high && std::isfinite(estimate.high - estimate.low))
            << estimate.metric << " of " << count;
      }
    }
    EXPECT_THAT(scorer.score(gaussian(3)).notes,
                testing::IsSupersetOf(
                    {"recall is left out: it needs 4 or more sample images, and has 3",
                     "fid has 3 sample images for 12 dimensions: not comparable with 50K figures"}));
    EXPECT_THAT(names_of(score(gaussian(1, device), gaussian(9))),
                ElementsAre("recall", "inception_score", "accuracy"));
  }
}

TEST(Score, StoredStatisticsFeedFidOnEitherSide) {
  for (const auto device : test::devices()) {
    const auto reference = gaussian(200, device), samples = gaussian(150, device);
    const auto from_images = score(reference, samples);
    EXPECT_THAT(names_of(from_images), ElementsAre("fid", "sfid", "precision", "recall", "inception_score",
                                                   "kid", "density", "coverage", "accuracy"));
    EXPECT_THAT(from_images.notes, testing::IsEmpty());
    const double fid = estimate_of(from_images, "fid").value;

    const auto alone = score(reference, {.pool = statistics_of(samples.activations.pool)});
    ASSERT_THAT(names_of(alone), ElementsAre("fid"));
    EXPECT_NEAR(alone.estimates[0].value, fid, 1e-10);
    EXPECT_TRUE(std::isnan(alone.estimates[0].low));
    EXPECT_THROW(paired_difference(alone.estimates[0], from_images.estimates[0]), InputError);

    Population stored{.pool = statistics_of(reference.activations.pool)};
    EXPECT_THAT(names_of(score(stored, samples)), ElementsAre("fid", "inception_score", "accuracy"));
    stored.activations = gaussian(30, device).activations;
    const auto mixed = score(stored, samples);
    EXPECT_NEAR(estimate_of(mixed, "fid").value, fid, 1e-10);
    EXPECT_THAT(mixed.notes,
                Contains("fid compares the samples' 150 images with the reference's stored statistics"));
    EXPECT_THAT(mixed.notes, Contains(HasSubstr("with the reference's 30 images")));
  }
}

TEST(Score, DistantSetsShareNothing) {
  for (const auto device : test::devices()) {
    const auto scores = score(gaussian(50, device), {{gaussian(50).activations.pool + 100}});
    for (const char* metric : {"precision", "recall", "density", "coverage"}) {
      const auto estimate = estimate_of(scores, metric);
      EXPECT_TRUE(estimate.value == 0 && estimate.low == 0 && estimate.high > 0) << metric;
    }
  }
}

TEST(Score, RefusesWhatCannotBeScored) {
  const auto refusal = [](const Population& samples) {
    return test::message_of<InputError>([&] { score(gaussian(20), samples); });
  };
  EXPECT_THAT(refusal(gaussian(20, at::kCPU, 7)), HasSubstr("has 12 pool features and the samples have 7"));
  EXPECT_THAT(refusal(gaussian(0)), HasSubstr("0 images"));
  for (const float poison : {NAN, INFINITY}) {
    const auto samples = gaussian(20);
    samples.activations.spatial[7][2].fill_(poison);
    EXPECT_EQ(refusal(samples), "the spatial activations of the samples are not finite, first at image 7");
    EXPECT_THAT(refusal({.pool = {at::zeros({12}), at::eye(12) * poison}}), HasSubstr("not finite"));
  }
  EXPECT_THAT(refusal({{at::randn({20, 12}) * 1e20}}), HasSubstr("past the limit"));
  EXPECT_THAT(refusal({.pool = {at::zeros({12}), at::eye(11)}}), HasSubstr("not [d] and [d, d]"));
  EXPECT_THAT(refusal({.pool = {at::zeros({12}), at::randn({12, 12})}}), HasSubstr("not symmetric"));
  EXPECT_THAT(refusal({gaussian(20).activations, {}, {}, gaussian(19).labels}), HasSubstr("labels for 19"));
}

TEST(Score, StopsWhenAskedAndRestoresTf32) {
  auto& context = at::globalContext();
  context.setAllowTF32CuDNN(true);
  const auto stop = [&] {
    EXPECT_FALSE(context.allowTF32CuDNN() || context.allowTF32CuBLAS());
    throw std::runtime_error("stop");
  };
  EXPECT_THROW(Scorer(gaussian(20), Protocol::kExact, {.between_blocks = stop}), std::runtime_error);
  EXPECT_TRUE(context.allowTF32CuDNN());
}

TEST(Frechet, MatchesTheClosedFormEvenWithNoVariance) {
  const auto identity = at::eye(5, at::kDouble), origin = at::zeros({5}, at::kDouble);
  EXPECT_NEAR(scoring::Frechet({origin, identity}).distance({origin + 2, 9 * identity}), 5 * 4 + 5 * 4,
              1e-12);
  const Population constant{{at::zeros({8, 5})}}, shifted{{at::zeros({8, 5}) + 1}};
  EXPECT_DOUBLE_EQ(estimate_of(score(constant, shifted), "fid").value, 5);
}

TEST(Frechet, StatisticsSpanSeveralPanels) {
  for (const auto device : test::devices()) {
    const auto features = at::randn({1500, 300}) + 100;
    const auto [mean, covariance] = statistics_of(features.to(device));
    EXPECT_LT(test::relative_error(mean, features.mean(0, false, at::kDouble)), 1e-14);
    EXPECT_LT(test::relative_error(covariance, features.to(at::kDouble).t().cov()), 1e-12);
  }
  EXPECT_THROW(statistics_of(at::randn({1, 4})), InputError);
}

TEST(Frechet, JackknifeIsThatOfLeavingEachOut) {
  for (const auto device : test::devices()) {
    for (const int64_t count : {8, 40}) {  // Fewer samples than dimensions, and more.
      const scoring::Frechet frechet(statistics_of(gaussian(100, device).activations.pool));
      const auto features = gaussian(count, device).activations.pool;
      const auto expected = at::zeros({count}, at::kDouble);
      for (int64_t i = 0; i < count; ++i) {
        auto rest = statistics_of(at::cat({features.slice(0, 0, i), features.slice(0, i + 1)}));
        rest.covariance.mul_(count - 2).div_(count - 1);
        expected[i].fill_(-frechet.distance(rest));
      }
      const auto first = frechet.jackknife(features, 0).first;
      EXPECT_LT(test::relative_error(first - first.mean(), expected - expected.mean()), 1e-2);
    }
  }
}

TEST(Frechet, ExtrapolationRemovesTheBias) {
  for (const auto device : test::devices()) {
    at::manual_seed(1);
    const Population reference{.pool = {at::zeros({100}), at::eye(100)}};
    const auto scores = score(reference, {{at::randn({1500, 100}) + 0.1}}, Protocol::kExact,
                              {.fid_infinity = true, .device = device});
    const auto infinity = estimate_of(scores, "fid_infinity");
    EXPECT_GT(estimate_of(scores, "fid").low, 2);  // The true distance is 100 · 0.1².
    EXPECT_TRUE(infinity.low < 1 && 1 < infinity.high && infinity.high - infinity.low < 0.8)
        << infinity.low << " to " << infinity.high;
  }
}

TEST(Manifold, RecallJackknifeIsThatOfLeavingEachOut) {
  const auto neighbours = [](const at::Tensor& rows) {
    return scoring::find_neighbours({rows, Protocol::kExact}, 16, {});
  };
  const auto reference = at::randn({200, 4}), samples = at::randn({30, 4});
  const auto around = neighbours(samples);
  const auto recall =
      scoring::recall(scoring::find_encounters(neighbours(reference), around, 64, {}), around);
  for (int64_t i = 0; i < 30; ++i) {
    const auto rest = at::cat({samples.slice(0, 0, i), samples.slice(0, i + 1)});
    const double without = plain_precision_recall(reference.to(at::kDouble), rest.to(at::kDouble)).second;
    EXPECT_NEAR(recall.first[i].item<double>(), recall.value - without, 1e-12);
  }
}

TEST(Interval, StudentQuantilesMatchTheTables) {
  EXPECT_NEAR(student_quantile(0.95, 1), 12.706, 1e-3);
  EXPECT_NEAR(student_quantile(0.95, 2), 4.303, 1e-3);
  EXPECT_NEAR(student_quantile(0.99, 9), 3.250, 1e-3);
  EXPECT_NEAR(student_quantile(0.95, 50000), 1.960, 2e-3);
}

TEST(Interval, ProportionAtOneIsWilsonsAndStrataNarrowIt) {
  auto samples = gaussian(400);
  const auto accuracy = [&] { return estimate_of(score(gaussian(20), samples), "accuracy"); };
  samples.activations.logits = at::one_hot(samples.labels);
  EXPECT_NEAR(accuracy().low, 400 / (400 + 1.96 * 1.96), 1e-4);
  EXPECT_EQ(accuracy().high, 1);

  samples.activations.logits = at::one_hot(samples.labels.clamp_max(1), 4);  // Two classes always fail.
  EXPECT_NEAR(accuracy().high - 0.5, 0.049, 1e-3);
  samples.strata = 4;
  EXPECT_LT(accuracy().high - 0.5, 0.005);
}

TEST(Interval, CoversTheMeanOverSeeds) {
  at::manual_seed(3);
  constexpr int kTrials = 200;
  const Scorer scorer(gaussian(300), Protocol::kExact);
  std::map<std::string, std::vector<Estimate>> trials;
  for (int trial = 0; trial < kTrials; ++trial) {
    for (const auto& estimate : scorer.score(gaussian(150)).estimates)
      trials[estimate.metric].push_back(estimate);
  }
  for (const auto& [metric, estimates] : trials) {
    double target = 0, variance = 0, claimed = 0, covered = 0;
    for (const auto& estimate : estimates) target += estimate.value / kTrials;
    for (const auto& estimate : estimates) {
      variance += std::pow(estimate.value - target, 2);
      claimed += estimate.influence.square().sum().item<double>();
      covered += estimate.low <= target && target <= estimate.high ? 1 : 0;
    }
    EXPECT_GE(covered / kTrials, 0.9) << metric;
    EXPECT_NEAR(std::sqrt(claimed / variance), 1, 0.25) << metric;  // Uncorrected, FID's would be near 1.4.
  }
}

TEST(Interval, PairingResolvesWhatSeparateIntervalsCannot) {
  at::manual_seed(2);
  const Scorer scorer(gaussian(500), Protocol::kExact);
  const auto noise = gaussian(500).activations.pool;
  const auto fid = [&](const at::Tensor& pool) { return estimate_of(scorer.score({{pool}}), "fid"); };
  const auto a = fid(noise + 0.31), b = fid(noise + 0.3);
  EXPECT_LT(a.low, b.value);
  const auto difference = paired_difference(a, b);
  EXPECT_DOUBLE_EQ(difference.value, a.value - b.value);
  EXPECT_GT(difference.low, 0);
  EXPECT_LT(paired_difference(a, b, 0.999).low, difference.low);
  EXPECT_EQ(paired_difference(a, a).high, 0);
  EXPECT_THROW(paired_difference(a, fid(noise.slice(0, 1))), InputError);
}

}  // namespace
}  // namespace ballast
