// Each baseline against its authors' formulas, written out again in float64 with ordinary autograd.
#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/maximum.h>
#include <ATen/ops/ones_like.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/zeros_like.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "sampler/guided_diffusion.h"
#include "sampler/image_guides.h"
#include "tests/support/support.h"

namespace ballast::test {
namespace {

using at::Tensor;
using std::sqrt;
using Kind = Technique::Kind;

constexpr uint64_t kSeed = 11;
constexpr int64_t kIndex = 4, kLabel = kIndex % 3;

/// Mild enough that a few steps stay comparable between float32 and float64.
std::vector<double> betas() { return std::vector(1000, 0.002); }

Tensor toy_noise(const Tensor& x, const Tensor& timesteps) {
  return 0.6 * (x + 0.5 * x.roll(1, 3)).tanh() + per_sample(timesteps) / 5000;
}
Tensor toy_logits(const Tensor& images) {
  return 4 * (images + 0.3 * images.square().roll(1, 1)).mean({2, 3});
}

Process process_of(Technique technique, GradientRule rule, Solver solver, bool clamp = true) {
  return {{3, 4, 4}, make_schedule(betas(), "5"),   Prediction::kNoise, clamp, solver, std::move(rule), kSeed,
          technique, make_schedule(betas(), "1000")};
}

Tensor sampled(const Process& process, at::Device device, int64_t first = kIndex, int64_t count = 1) {
  const auto denoiser = [](const Tensor& x, const Tensor& timesteps, const Tensor&) {
    return toy_noise(x, timesteps);
  };
  const auto logits = [](const Tensor& images, const Tensor&) { return toy_logits(images); };
  Probes probes = make_probes(
      process, denoiser, classifier_guide(logits, process.technique.kind == Kind::kEdDpm), Guidance::kClean);
  for (Probe* probe : {&probes.step, &probes.guide, &probes.denoiser}) *probe = replayed(*probe, device);
  return GuidedDiffusion(process, probes, device).sample(make_batch(first, count, {3}, kSeed), {}).cpu();
}

Tensor z(uint32_t draw, uint32_t stream = 0) {
  return Trajectory(make_batch(kIndex, 1, {}, 0).indices, {3, 4, 4}, 0, {})
      .draw({kSeed, draw, stream})
      .to(at::kDouble);
}

Tensor log_p(const Tensor& image) { return toy_logits(image).log_softmax(1)[0][kLabel]; }

Tensor gradient_of(const std::function<Tensor(const Tensor&)>& function, const Tensor& at) {
  const auto leaf = at.detach().requires_grad_();
  const auto value = function(leaf);
  return pull_back(value, at::ones_like(value), leaf);
}

/// One level, in the papers' symbols.
struct Step {
  uint32_t n;
  double t, a, next, beta = 1 - a / next;
  double c1 = beta * sqrt(next) / (1 - a), c2 = (1 - next) * sqrt(1 - beta) / (1 - a),
         small = beta * (1 - next) / (1 - a);

  [[nodiscard]] Tensor eps(const Tensor& x) const { return toy_noise(x, x.new_full({1}, t)); }
  [[nodiscard]] Tensor clean(const Tensor& x, const Tensor& noise) const {
    return (x - sqrt(1 - a) * noise) / sqrt(a);
  }
  [[nodiscard]] Tensor clean(const Tensor& x) const { return clean(x, eps(x)); }
  [[nodiscard]] Tensor raw(const Tensor& x) const {
    return gradient_of([this](const Tensor& at) { return log_p(clean(at)); }, x);
  }
  [[nodiscard]] Tensor ddpm(const Tensor& x, const Tensor& x0, const Tensor& noise) const {
    return c1 * x0 + c2 * x + sqrt(small) * noise;
  }
  [[nodiscard]] Tensor ddim(const Tensor& x, const Tensor& x0, const Tensor& noise) const {
    return sqrt(next) * x0 + sqrt(1 - next - small) * (x - sqrt(a) * x0) / sqrt(1 - a) + sqrt(small) * noise;
  }
  [[nodiscard]] Tensor renoised(const Tensor& x, uint32_t stream) const {
    return sqrt(1 - beta) * x + sqrt(beta) * z(n, stream);
  }
};

std::vector<Step> steps() {
  std::vector<Step> all;
  for (const double t : {999, 749, 500, 250, 0})
    all.push_back({static_cast<uint32_t>(all.size() + 1), t, std::pow(0.998, t + 1), 0});
  for (size_t i = 0; i < all.size(); ++i)
    all[i] = {all[i].n, all[i].t, all[i].a, i + 1 < all.size() ? all[i + 1].a : 1};
  return all;
}

void expect_steps(const Process& process, const std::function<Tensor(const Step&, Tensor)>& take) {
  auto x = z(0);
  for (const Step& step : steps()) x = take(step, x);
  Process unguided = process;
  unguided.rule.scale = 1e-12;
  for (const auto device : devices()) {
    EXPECT_LT(relative_error(sampled(process, device), x), 1e-5);
    EXPECT_GT(relative_error(sampled(unguided, device), x), 1e-3);
  }
}

const Solver kSmall{.variance = Variance::kFixedSmall}, kDdim{.kind = Solver::Kind::kDdim, .eta = 1};

/// The paper's filter, for a baseline to pass its gradient through.
struct Moments {
  Tensor m = at::zeros_like(z(0)), v = m;
  int n = 0;

  Tensor operator()(const Tensor& g) {
    m = 0.5 * m + 0.5 * g;
    v = 0.75 * v + 0.25 * g * g;
    ++n;
    return 0.001 * m / (1 - std::pow(0.5, n)) / ((v / (1 - std::pow(0.75, n))).sqrt() + 1e-8);
  }
};

TEST(Baselines, EdDpmDividesByTheEntropy) {
  expect_steps(process_of({Kind::kEdDpm}, {.scale = 0.75}, kSmall), [](const Step& s, const Tensor& x) {
    const auto p = toy_logits(s.clean(x)).softmax(1);
    return s.ddpm(x, s.clean(x).clamp(-1, 1), z(s.n)) +
           s.small * 0.75 * std::log(3) / -(p * p.log()).sum() * s.raw(x);
  });
}

TEST(Baselines, EdDpmSurvivesACertainClassifier) {
  const auto images = pattern("certain", {1, 3, 4, 4});
  for (const double margin : {1e3, 1e5}) {
    const auto logits = [&](const Tensor& x, const Tensor&) { return margin * x.mean({2, 3}); };
    const auto label = logits(images, {}).argmax(1);
    EXPECT_TRUE(classifier_guide(logits, true)(images, {}, {label}).gradient.isfinite().all().item<bool>());
  }
}

TEST(Baselines, RescaleKeepsTheRawDirection) {
  auto v = at::zeros_like(z(0));
  expect_steps(process_of({}, {.second_moment = true, .scale = 300, .rescale = true}, kSmall),
               [&](const Step& s, const Tensor& x) {
                 const auto g = s.raw(x);
                 v = 0.75 * v + 0.25 * g * g;
                 const auto q = 0.001 * g / ((v / (1 - std::pow(0.75, s.n))).sqrt() + 1e-8);
                 return s.ddpm(x, s.clean(x).clamp(-1, 1), z(s.n)) +
                        s.small * 300 * g * q.abs().sum() / g.abs().sum();
               });
}

TEST(Baselines, DeviationSuppressionIsTheRootOfAlphaBarAtKOne) {
  expect_steps(process_of({}, {.suppression = 1, .by_deviation = true}, kSmall),
               [](const Step& s, const Tensor& x) {
                 return s.ddpm(x, s.clean(x).clamp(-1, 1), z(s.n)) + s.small * sqrt(s.a) * s.raw(x);
               });
}

TEST(Baselines, FreedomTravelsInItsWindowWithOrWithoutTheFilter) {
  for (const bool filtered : {false, true}) {
    Moments filter;
    const GradientRule rule{filtered, filtered, 0.2, filtered ? 2.0 : 0.0};
    expect_steps(process_of({Kind::kFreedom, 3, 500, 800}, rule, kSmall, false),
                 [&](const Step& s, Tensor x) {
                   const int passes = s.t >= 500 && s.t <= 800 ? 3 : 1;
                   for (int pass = 1; pass <= passes; ++pass) {
                     const auto rms = [](const Tensor& values) { return values.square().mean().sqrt(); };
                     const auto d = filtered ? -filter(s.raw(x)) : -s.raw(x);
                     const double weight = filtered ? 1 - (6.0 - s.n) / 10 : 1;
                     x = s.ddpm(x, s.clean(x), z(s.n, pass < passes ? 2 * pass : 0)) -
                         weight * 0.2 * s.c1 * sqrt(1 / s.a - 1) * rms(s.eps(x)) * d / rms(d);
                     if (pass < passes) x = s.renoised(x, 2 * pass + 1);
                   }
                   return x;
                 });
  }
}

TEST(Baselines, UniversalGuidanceGoesForwardAndBackward) {
  const Technique technique{.kind = Kind::kUniversal, .passes = 2, .refinements = 2, .rate = 0.02};
  expect_steps(process_of(technique, {.scale = 0.5}, kDdim), [](const Step& s, Tensor x) {
    for (const uint32_t stream : {2, 0}) {
      auto x0 = s.clean(x, s.eps(x) - 0.5 * sqrt(1 - s.a) * s.raw(x)), m = at::zeros_like(x), v = m;
      for (int k = 1; k <= 2; ++k) {
        const auto g = -gradient_of(log_p, x0);
        m = 0.9 * m + 0.1 * g;
        v = 0.999 * v + 0.001 * g * g;
        x0 = x0 - 0.02 * (m / (1 - std::pow(0.9, k))) / ((v / (1 - std::pow(0.999, k))).sqrt() + 1e-8);
      }
      x = s.ddim(x, x0.clamp(-1, 1), z(s.n, stream));
      if (stream != 0) x = s.renoised(x, 3);
    }
    return x;
  });
}

TEST(Baselines, DpsClampsAndHasNoVarianceFactor) {
  expect_steps(process_of({Kind::kDps}, {.scale = 0.3}, kSmall), [](const Step& s, const Tensor& x) {
    const auto loss = [&](const Tensor& at) { return -log_p(s.clean(at).clamp(-1, 1)); };
    return s.ddpm(x, s.clean(x).clamp(-1, 1), z(s.n)) - 0.3 * gradient_of(loss, x);
  });
}

TEST(Baselines, TfgSmoothsAndRefines) {
  double mean_alpha = 0;
  for (const Step& step : steps()) mean_alpha += (1 - step.beta) / 5;
  const Technique technique{
      .kind = Kind::kTfg, .refinements = 2, .rate = 0.5, .rho = 0.7, .sigma = 0.4, .smoothing_draws = 2};
  expect_steps(process_of(technique, {}, kDdim), [&](const Step& s, const Tensor& x) {
    const auto smooth = [&](const Tensor& u) {
      const double spread = 0.4 * sqrt(1 - s.a);
      return ((log_p(u + spread * z(s.n, 2)).exp() + log_p(u + spread * z(s.n, 3)).exp()) / 2).log();
    };
    const double weight = (1 - s.beta) / mean_alpha;
    const auto x0 = s.clean(x).clamp(-1, 1);
    const auto delta =
        0.7 * weight * gradient_of([&](const Tensor& at) { return smooth(s.clean(at).clamp(-1, 1)); }, x);
    auto u = x0;
    for (int j = 0; j < 2; ++j) u = u + 0.5 * weight * gradient_of(smooth, u);
    return s.ddim(x, x0, z(s.n)) + delta / sqrt(1 - s.beta) + sqrt(s.next) * (u - x0);
  });
}

TEST(Baselines, PlugAndPlayOptimisesThenDenoises) {
  auto m = at::zeros_like(z(0)), largest = m;
  Tensor usual;
  int k = 0;
  const auto descend = [&](const Tensor& u, const Tensor& g) {
    m = 0.9 * m + 0.1 * g;
    largest = at::maximum(0.999 * largest, g.abs() + 1e-8);
    return u - 0.3 * m / ((1 - std::pow(0.9, ++k)) * largest);
  };
  const Technique technique{.kind = Kind::kPlugAndPlay, .rate = 0.3, .denoise_below = 300};
  expect_steps(process_of(technique, {.scale = 0.1}, kSmall), [&](const Step& s, Tensor u) {
    const double round = s.n - 1, jitter = philox({{0, s.n, kIndex, 2}}, kSeed).w[0] % 101 - 50.0;
    const double t = std::min(
                     std::trunc(200 + 800 * (1 - round / 5) * (2 + std::cos(round / 10)) / 3 + jitter),
                     1000.0),
                 a = std::pow(0.998, t);
    const auto loss = [&](const Tensor& at) {
      return (toy_noise(sqrt(a) * at + sqrt(1 - a) * z(s.n), at.new_full({1}, t)) - z(s.n)).square().mean();
    };
    const auto prior = gradient_of(loss, u);
    u = descend(u, prior);
    usual = s.n == 1 ? prior.norm() : (usual + prior.norm()) / 2;
    const auto g = -gradient_of(log_p, u);
    u = descend(u, g * (0.1 * usual / (g.norm() + 1e-6)).clamp_max(1));
    for (uint32_t draw = 6; s.n == 5 && draw <= 7; ++draw)
      u = steps()[draw - 3].ddpm(u, steps()[draw - 3].clean(u).clamp(-1, 1), z(draw));
    return u;
  });
}

RC_GTEST_PROP(Baselines, NoSampleDependsOnItsNeighbours, ()) {
  const auto kind = *rc::gen::element(Kind::kPaper, Kind::kEdDpm, Kind::kFreedom, Kind::kPlugAndPlay,
                                      Kind::kUniversal, Kind::kDps, Kind::kTfg);
  const auto flag = [] { return *rc::gen::arbitrary<bool>(); };
  const Technique technique{.kind = kind,
                            .passes = flag() ? 2 : 1,
                            .refinements = flag() ? 1 : 0,
                            .rate = 0.05,
                            .smoothing_draws = flag() ? 2 : 1};
  const GradientRule rule{.first_moment = flag(),
                          .second_moment = flag(),
                          .scale = 0.2,
                          .suppression = flag() ? 1.0 : 0.0,
                          .rescale = flag()};
  const Process process = process_of(technique, rule, flag() ? kSmall : kDdim);
  const auto before = *rc::gen::inRange(0, 4), after = *rc::gen::inRange(1, 3);
  RC_ASSERT(relative_error(sampled(process, at::kCPU, kIndex - before, before + 1 + after)[before],
                           sampled(process, at::kCPU)[0]) < 1e-4);
}

TEST(Guides, SumsDecodersAndMeasurementsHaveAutogradsGradient) {
  const auto latent = pattern("latent", {2, 3, 4, 4}), truth = pattern("truth", {2, 3, 4, 4});
  const auto hole = pattern("hole", {4, 4}).gt(0), labels = make_batch(0, 2, {3}, 0).labels;
  const ImageMap decode = [](const Tensor& x) { return (2 * x).tanh(); };
  const auto logits = [](const Tensor& images, const Tensor&) { return toy_logits(images); };
  const Guide guide = seen_through(decode, weighted_sum({{measurement_guide(masking(hole)), 2, 1},
                                                         {classifier_guide(logits), 0.5},
                                                         {measurement_guide(shrinking(2)), 3, 1}}));
  const Tensors measured{masking(hole)(truth), shrinking(2)(truth)};

  const auto total = [&](const Tensor& x) {
    const auto error = decode(x) - truth;
    return -2 * (error * ~hole).square().sum({1, 2, 3}).sqrt() +
           0.5 * toy_logits(decode(x)).log_softmax(1).diagonal() -
           3 * error.view({2, 3, 2, 2, 2, 2}).mean({3, 5}).square().sum({1, 2, 3}).sqrt();
  };
  const auto [value, gradient] = guide(latent, {}, {labels, measured});
  EXPECT_LT(relative_error(value, total(latent)), 1e-6);
  EXPECT_LT(relative_error(gradient, gradient_of(total, latent)), 1e-5);
}

TEST(Guides, ClassifierFreeGuidanceTouchesOnlyItsChannels) {
  const auto x = pattern("x", {2, 4, 2, 2}), labels = make_batch(1, 2, {3}, 0).labels;
  const auto denoiser = [](const Tensor& at, const Tensor&, const Tensor& classes) {
    return at * per_sample(classes + 1);
  };
  const auto guided = classifier_free(denoiser, 9, 1.5, 3)(x, x.new_zeros({2}), labels),
             own = denoiser(x, {}, labels);
  EXPECT_LT(relative_error(guided.narrow(1, 0, 3), (10 * x + 1.5 * (own - 10 * x)).narrow(1, 0, 3)), 1e-6);
  EXPECT_TRUE(guided.select(1, 3).equal(own.select(1, 3)));
}

}  // namespace
}  // namespace ballast::test
