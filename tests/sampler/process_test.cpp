// Schedules, noise, the update and its safeguards, on denoisers that are formulas.
#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/zeros_like.h>
#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <cmath>
#include <numeric>

#include "formats/error.h"
#include "sampler/finite.h"
#include "sampler/guided_diffusion.h"
#include "sampler/trajectory.h"
#include "tests/support/support.h"

namespace ballast::test {
namespace {

using testing::HasSubstr;

int int_between(int least, int most) { return static_cast<int>(between(least, most)); }

TEST(Schedule, MatchesThePublishedTables) {
  struct Case {
    Schedule schedule;
    int timestep_sum;
    double noisiest_alpha_bar, second_beta, last_beta;
  };
  const auto linear = linear_betas(1000);
  for (const auto& [schedule, sum, alpha_bar, second, last] :
       {Case{make_schedule(linear, "250"), 124875, 4.03582977e-5, 5.99065564e-4, 0.077519345},
        Case{make_schedule(cosine_betas(1000), "250"), 124875, 2.42876691e-9, 2.13697234e-4, 0.999937499},
        Case{make_schedule(linear, "25"), 12487, 4.03582977e-5, 2.19502840e-2, 0.564394192},
        Case{make_schedule(linear, "ddim25"), 12000, 8.74130539e-5, 2.01350895e-2, 0.532601823}}) {
    EXPECT_EQ(std::transform_reduce(schedule.begin(), schedule.end(), 0, std::plus(),
                                    std::mem_fn(&Level::timestep)),
              sum);
    EXPECT_NEAR(schedule.front().alpha_bar / alpha_bar, 1, 1e-8);
    EXPECT_NEAR(schedule[schedule.size() - 2].beta() / second, 1, 1e-8);
    EXPECT_NEAR(schedule.front().beta() / last, 1, 1e-8);
  }
  EXPECT_EQ(respace(10, "2, 3"), (std::vector{0, 4, 5, 7, 9}));
}

TEST(Schedule, RespacingKeepsBothEndsAndRepeatsNothing) {
  EXPECT_TRUE(rc::check([] {
    const int total = int_between(2, 4000), count = int_between(2, total);
    const auto kept = respace(total, std::to_string(count));
    RC_ASSERT(std::ssize(kept) == count && kept.front() == 0 && kept.back() == total - 1);
    RC_ASSERT(std::ranges::adjacent_find(kept, std::greater_equal()) == kept.end());
  }));
}

TEST(Schedule, BadStepsAndBetasAreRefused) {
  for (const auto* steps : {"", "0", "1", "-3", "1001", "ddim999", "ten", "2.5"}) {
    EXPECT_THAT(message_of<InputError>([&] { make_schedule(linear_betas(1000), steps); }),
                HasSubstr("steps is"))
        << steps;
  }
  EXPECT_THAT(message_of<InputError>([] { make_schedule({0.1, 1.0}, "2"); }), HasSubstr("timestep 1"));
}

TEST(Noise, BeginsAsDocumentedAndIsTheSameOnEveryDevice) {
  const auto start = [](at::Device device, int64_t first, int64_t count) {
    return Trajectory(make_batch(first, count, {}, 0).indices.to(device), {3, 15, 15}, 0, {}).x().cpu();
  };
  const auto expected = start(at::kCPU, 0, 40);
  const auto* values = expected.const_data_ptr<float>();
  EXPECT_THAT(std::vector(values, values + 4),
              testing::Pointwise(testing::FloatNear(1e-4), {0.9911, -0.9247, -0.6176, -0.4821}));
  for (const auto device : devices()) EXPECT_TRUE(start(device, 3, 37).equal(expected.slice(0, 3)));
}

TEST(Labels, CycleOrFollowPhilox) {
  EXPECT_EQ(make_batch(8, 4, {10}, 0).labels[3].item<int64_t>(), 1);
  // The known answer for a zero counter and key, from the generator's authors.
  EXPECT_EQ(philox({}, 0).w[0], 0x6627e8d5);
  EXPECT_EQ(make_batch(5, 3, {1000, true}, 9).labels[2].item<int64_t>(),
            philox({{0, 0, 7, 1}}, 9).w[0] % 1000);
}

TEST(Update, MatchesItsPlainForm) {
  EXPECT_TRUE(rc::check([] {
    const GradientRule rule{int_between(0, 1) == 1,    int_between(0, 1) == 1,     int_between(1, 99) / 10.0,
                            int_between(0, 3) * 1.0,   int_between(1, 99) / 100.0, int_between(0, 99) / 100.0,
                            int_between(0, 99) / 100.0};
    const auto schedule = make_schedule(linear_betas(1000), "5");
    const std::vector<int64_t> shape{int_between(1, 3), int_between(1, 9), int_between(1, 9)};
    for (const auto device : devices()) {
      const auto indices = make_batch(3, 2, {}, 0).indices.to(device);
      Trajectory fused(indices, shape, 7, rule), noise(indices, shape, 7, {});
      auto m = at::zeros_like(fused.x(), at::kDouble), v = m;
      for (size_t step = 0; step < 4; ++step) {
        const auto x = fused.x().to(at::kDouble), g = at::randn(x.sizes(), device),
                   eps = at::randn(x.sizes(), device);
        const auto r = at::randn(x.sizes(), device).tanh();
        const Level& level = schedule[step];
        const Draw draw{7, static_cast<uint32_t>(step + 1)};
        noise.advance(eps, {}, {}, {.deviation = 1}, {}, draw);
        fused.advance(at::cat({eps, r}, 1), g, estimate_weights(level, Prediction::kNoise, true),
                      Solver{}.weights(schedule, step),
                      rule.weights(step + 1, rule.suppression_at(schedule, step)), draw);

        const double a = level.alpha_bar, next = level.next_alpha_bar, beta = level.beta(),
                     n = static_cast<double>(step) + 1;
        m = rule.eta_m * m + (1 - rule.eta_m) * g;
        v = rule.eta_v * v + (1 - rule.eta_v) * g * g;
        auto push = rule.first_moment ? m / (1 - std::pow(rule.eta_m, n)) : g;
        if (rule.second_moment)
          push = rule.lambda * push / ((v / (1 - std::pow(rule.eta_v, n))).sqrt() + 1e-8);
        if (rule.suppression > 0) push = push * (1 - (6 - n) / (rule.suppression * 5));
        const auto clean = ((x - std::sqrt(1 - a) * eps) / std::sqrt(a)).clamp(-1, 1);
        const auto variance =
            ((r + 1) / 2 * std::log(beta) + (1 - r) / 2 * std::log(level.posterior_variance())).exp();
        const auto mean = (beta * std::sqrt(next) * clean + (1 - next) * std::sqrt(1 - beta) * x) / (1 - a);
        RC_ASSERT(relative_error(fused.x(),
                                 mean + variance * rule.scale * push + variance.sqrt() * noise.x()) < 1e-4);
      }
    }
  }));
}

/// Ten steps of a denoiser whose clean estimate is tanh(x), told in the given way.
GuidedDiffusion toy(Prediction prediction, at::Device device, double scale = 0.3, float flaw = 0) {
  const auto schedule = make_schedule(linear_betas(1000), "10");
  const auto denoiser = [=](const at::Tensor& x, const at::Tensor& timesteps, const at::Tensor& labels) {
    const int timestep = timesteps[0].item<int>();
    const double a = std::ranges::find(schedule, timestep, &Level::timestep)->alpha_bar;
    const auto clean = x.tanh(), noise = (x - std::sqrt(a) * clean) / std::sqrt(1 - a);
    const auto output = prediction == Prediction::kClean   ? clean
                        : prediction == Prediction::kNoise ? noise
                                                           : std::sqrt(a) * noise - std::sqrt(1 - a) * clean;
    // At the last step, where the clamp would hide it.
    return flaw != 0 && timestep == 0 ? output.masked_fill(labels.eq(1).view({-1, 1, 1, 1}), flaw) : output;
  };
  const auto guide =
      classifier_guide([](const at::Tensor& images, const at::Tensor&) { return images.mean({2, 3}); });
  return {{.shape = {3, 4, 4},
           .schedule = schedule,
           .prediction = prediction,
           .solver = {.variance = Variance::kFixedLarge},
           .rule = {.scale = scale}},
          {make_probe(denoiser, guide, Guidance::kClean)},
          device};
}

TEST(Prediction, NoiseVAndCleanGiveTheSameImages) {
  const Batch batch = make_batch(0, 3, {3}, 0);
  const auto expected = toy(Prediction::kClean, at::kCPU).sample(batch, {});
  EXPECT_LT(relative_error(toy(Prediction::kNoise, at::kCPU).sample(batch, {}), expected), 1e-4);
  EXPECT_LT(relative_error(toy(Prediction::kV, at::kCPU).sample(batch, {}), expected), 1e-4);
  EXPECT_GT(relative_error(toy(Prediction::kClean, at::kCPU, 0).sample(batch, {}), expected), 1e-3);
}

TEST(Overflow, IsRedoneInFloat32OrReported) {
  const Batch batch = make_batch(6, 3, {3}, 0);
  for (const auto device : devices()) {
    const auto sampler = [&](float flaw) -> Sampler {
      return [=](const Batch& part) { return toy(Prediction::kClean, device, 0.3, flaw).sample(part, {}); };
    };
    const Sampler sound = sampler(0);
    for (const float flaw : {INFINITY, NAN}) {
      const Sampler flawed = sampler(flaw);
      const auto mended = sample_finite(flawed, sound, batch);
      EXPECT_THAT(mended.redone, testing::ElementsAre(7));
      EXPECT_LT(relative_error(mended.images, sound(batch)), 1e-5);
      EXPECT_THAT(message_of<Diverged>([&] { sample_finite(flawed, {}, batch); }), HasSubstr("sample 7"));
      EXPECT_THROW(sample_finite(flawed, flawed, batch), Diverged);
    }
  }
}

TEST(Overflow, IsNotHiddenByTheClampOrTheFilter) {
  const auto advanced = [](float output, float gradient) {
    const GradientRule rule{.second_moment = true};
    Trajectory trajectory(make_batch(0, 1, {}, 0).indices, {1, 1, 1}, 0, rule);
    const auto zero = at::zeros_like(trajectory.x());
    trajectory.advance(zero + output, zero + gradient, {1, 1, true}, {.from_estimate = 1}, rule.weights(1, 1),
                       {});
    return trajectory.x().item<float>();
  };
  EXPECT_EQ(advanced(9, 1), 1);
  EXPECT_TRUE(std::isnan(advanced(INFINITY, 1)));
  EXPECT_TRUE(std::isnan(advanced(9, 1e30F)));
}

}  // namespace
}  // namespace ballast::test
