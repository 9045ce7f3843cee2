// The sampler against the authors' code, step by step, on the Fashion networks.
#include <ATen/ops/full_like.h>
#include <ATen/ops/tensor.h>
#include <gtest/gtest.h>

#include "networks/adm.h"
#include "sampler/guided_diffusion.h"
#include "sampler/trajectory.h"
#include "tests/support/support.h"

namespace ballast::test {
namespace {

constexpr uint64_t kGoldenSeed = (uint64_t{1} << 32) + 5;

template <class Network>
Network load(const AdmConfig& config, const std::string& file, Placement placement) {
  configure_arithmetic(true);
  return {config, Weights(read_checkpoint(source_path("experiments/fashion/" + file)), placement)};
}

Probe fashion_probe(Guidance guidance, Placement placement, bool conditional = false) {
  const auto unet = load<UNet>(denoiser_presets().at("fashion"), "denoiser.pt", placement);
  const auto classifier = load<Classifier>(
      classifier_presets().at("fashion"),
      guidance == Guidance::kNoised ? "classifier_noised.pt" : "classifier_clean.pt", placement);
  const auto denoiser = [=](const at::Tensor& x, const at::Tensor& timesteps, const at::Tensor& labels) {
    return unet(x, timesteps, conditional ? labels : at::full_like(labels, 10));
  };
  const auto logits = [=](const at::Tensor& x, const at::Tensor& timesteps) {
    return classifier(x, timesteps).logits;
  };
  return replayed(make_probe(denoiser, classifier_guide(logits), guidance), placement.device);
}

Process eight_steps(const GradientRule& rule) {
  return {.shape = {1, 28, 28},
          .schedule = make_schedule(linear_betas(1000), "8"),
          .rule = rule,
          .seed = kGoldenSeed};
}

/// Trajectories are chaotic, so the golden image is put back after each step.
void follow(const StateDict& golden, const std::string& row, const Process& process, Guidance guidance) {
  for (const auto device : devices()) {
    size_t steps = 0;
    const auto check = [&](const StepView& view) {
      const auto step = static_cast<int64_t>(steps++);
      SCOPED_TRACE(testing::Message() << row << " on " << device << ", step " << step + 1);
      EXPECT_LT(relative_error(view.x, golden.at(row)[step]), 1e-3);
      if (golden.contains(row + ".raw_gradient")) {
        EXPECT_LT(relative_error(view.gradient, golden.at(row + ".raw_gradient")[step]), 1e-3);
      }
      view.x.copy_(golden.at(row)[step]);
    };
    const auto indices = at::tensor({2, 7}, at::kLong);
    GuidedDiffusion(process, {fashion_probe(guidance, {device})}, device).sample({indices, indices}, check);
    EXPECT_EQ(steps, 8);
  }
}

TEST(GoldenSampler, EveryRowMatches) {
  const auto golden = read_checkpoint(golden_path("sampler.safetensors"));
  follow(golden, "unguided", eight_steps({}), Guidance::kNone);
  follow(golden, "noised", eight_steps({.scale = 0.5}), Guidance::kNoised);
  for (const auto& [name, first, second] : {std::tuple{"raw", false, false},
                                            {"first", true, false},
                                            {"second", false, true},
                                            {"filter", true, true}}) {
    GradientRule rule{first, second, second ? 100 : 0.5};
    follow(golden, name, eight_steps(rule), Guidance::kClean);
    rule.suppression = 1;
    follow(golden, std::string(name) + "_suppressed", eight_steps(rule), Guidance::kClean);
  }
}

TEST(GoldenSampler, EverySolverMatches) {
  const auto golden = read_checkpoint(golden_path("solvers.safetensors"));
  const auto with = [&](const std::string& row, Solver solver, const std::vector<double>& betas,
                        const std::string& steps) {
    Process process = eight_steps({.scale = 0.5});
    process.solver = solver;
    process.schedule = make_schedule(betas, steps);
    follow(golden, row, process, Guidance::kNoised);
  };
  const auto linear = linear_betas(1000);
  with("cosine", {}, cosine_betas(1000), "8");
  with("fixed_large", {.variance = Variance::kFixedLarge}, linear, "8");
  with("fixed_small", {.variance = Variance::kFixedSmall}, linear, "8");
  with("ddim_eta0", {.kind = Solver::Kind::kDdim}, linear, "ddim8");
  with("ddim_eta1", {.kind = Solver::Kind::kDdim, .eta = 1}, linear, "8");
}

TEST(GoldenSampler, NoiseAndFilterMatchAlone) {
  const auto golden = read_checkpoint(golden_path("sampler.safetensors"));
  const GradientRule rule{.first_moment = true, .second_moment = true, .suppression = 1};
  for (const auto device : devices()) {
    Trajectory trajectory(at::tensor({2, 7}, at::kLong).to(device), {1, 28, 28}, kGoldenSeed, rule);
    EXPECT_LT(relative_error(trajectory.x(), golden.at("noise")[0]), 1e-6);
    for (int64_t step = 0; step < 8; ++step) {
      const auto gradient = golden.at("filter_suppressed.raw_gradient")[step].to(device);
      trajectory.advance(gradient, gradient, {}, {.deviation = 1},
                         rule.weights(step + 1, rule.suppression_at(eight_steps(rule).schedule, step)),
                         {kGoldenSeed, static_cast<uint32_t>(step + 1)});
      EXPECT_LT(relative_error(trajectory.x(), golden.at("noise")[step + 1]), 1e-6);
      EXPECT_LT(
          relative_error(trajectory.shaped_gradient(), golden.at("filter_suppressed.shaped_gradient")[step]),
          1e-6);
    }
  }
}

TEST(GoldenSampler, AVanishingGradientSurvivesHalfPrecision) {
  const auto golden = read_checkpoint(golden_path("solvers.safetensors"));
  const Level level = make_schedule(linear_betas(1000), "1000")[999 - 20];
  const auto estimate = estimate_weights(level, Prediction::kNoise, false);
  for (const auto device : devices()) {
    for (const auto dtype : {at::kFloat, at::kHalf}) {
      const auto gradient = fashion_probe(Guidance::kClean, {device, dtype}, true)(
          {golden.at("confident.x").to(device), golden.at("confident.label").to(device, at::kLong),
           at::tensor({20.F, estimate.from_x, estimate.from_output}).to(device)})[1];
      for (int64_t i = 0; i < 16; ++i) {
        EXPECT_LT(relative_error(gradient[i], golden.at("confident.gradient")[i]), 5e-2)
            << device << " " << dtype << " " << i;
      }
    }
  }
}

}  // namespace
}  // namespace ballast::test
