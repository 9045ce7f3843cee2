#include "harness/train/objective.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/where.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <numbers>

#include "harness/train/chance.h"
#include "networks/adm.h"
#include "sampler/schedule.h"

namespace ballast {
namespace {

at::Tensor mean_of_each(const at::Tensor& images) { return images.mean({1, 2, 3}); }

/// ADM's approximation.
at::Tensor normal_cdf(const at::Tensor& u) {
  return (1 + (std::sqrt(2 / std::numbers::pi) * (u + 0.044715 * u.pow(3))).tanh()) / 2;
}

/// The log of the mass that a Gaussian, whose mean lies `miss` below the pixel, gives to the pixel's grey
/// level.
at::Tensor log_mass(const at::Tensor& pixels, const at::Tensor& miss, const at::Tensor& log_variance) {
  const auto precision = (-log_variance / 2).exp();
  const auto upper = at::where(pixels > 0.999, 1, normal_cdf((miss + 1.0 / 255) * precision));
  const auto lower = at::where(pixels < -0.999, 0, normal_cdf((miss - 1.0 / 255) * precision));
  return (upper - lower).clamp_min(1e-12).log();
}

}  // namespace

Diffusion::Diffusion(const std::vector<double>& betas, at::Device device) {
  Schedule levels = make_schedule(betas, std::to_string(betas.size()));
  std::ranges::reverse(levels);
  std::vector<double> rows;
  for (const Level& level : levels) {
    const double beta = level.beta(), spread = std::sqrt(1 - level.alpha_bar);
    // The posterior's variance is 0 at timestep 0, which borrows that of the next.
    const double posterior = levels[std::max(level.timestep, 1)].posterior_variance();
    rows.insert(rows.end(), {std::sqrt(level.alpha_bar), spread, beta / (spread * std::sqrt(1 - beta)),
                             std::log(beta), std::log(posterior)});
  }
  table_ = at::tensor(rows).view({-1, kColumns}).to(device, at::kFloat);
}

at::Tensor Diffusion::coefficient(Column column, const Examples& examples) const {
  return table_.select(1, column).index_select(0, examples.timesteps).view({-1, 1, 1, 1});
}

at::Tensor Diffusion::diffuse(const Examples& examples) const {
  return coefficient(kSignal, examples) * examples.images + coefficient(kSpread, examples) * examples.noise;
}

at::Tensor Diffusion::bound(const Examples& examples, const at::Tensor& noise,
                            const at::Tensor& range) const {
  // The true posterior's mean less the model's. Both are the same linear function of their noise, so x
  // cancels.
  const auto miss = coefficient(kMeanShift, examples) * (noise - examples.noise);
  const auto log_posterior = coefficient(kLogPosterior, examples);
  const auto excess = (range + 1) / 2 * (coefficient(kLogBeta, examples) - log_posterior);
  const auto log_variance = log_posterior + excess;
  const auto divergence = (excess + (-excess).expm1() + miss.square() * (-log_variance).exp()) / 2;
  return at::where(examples.timesteps == 0, -mean_of_each(log_mass(examples.images, miss, log_variance)),
                   mean_of_each(divergence)) /
         std::numbers::ln2;
}

at::Tensor classification_terms(const at::Tensor& logits, const at::Tensor& labels) {
  const auto loss = -logits.log_softmax(1).gather(1, labels.unsqueeze(1)).squeeze(1);
  return at::stack({loss, logits.argmax(1).eq(labels).to(at::kFloat)}, 1);
}

TrainingObjective::TrainingObjective(const Recipe& recipe, at::Device device)
    : recipe_(recipe),
      diffusion_((recipe.cosine_schedule ? cosine_betas : linear_betas)(recipe.timesteps), device) {}

std::vector<std::string> TrainingObjective::names() const {
  return {"loss", recipe_.is_denoiser() ? "mse" : "accuracy"};
}

TrainingObjective::Terms TrainingObjective::with(const Weights& weights) const {
  // Each microbatch brings its own masks.
  const auto masks = std::make_shared<Dropout>();
  const Dropout dropout = [masks](const at::Tensor& map) { return *masks ? (*masks)(map) : map; };
  const auto input = [this, masks](const Examples& examples) {
    *masks = make_dropout(recipe_.dropout, examples.dropout_seeds, examples.images.device());
    return examples.noise.defined() ? diffusion_.diffuse(examples) : examples.images;
  };
  const AdmConfig& config = recipe_.network.config;
  if (recipe_.is_denoiser()) {
    return [this, input, network = UNet(config, weights, dropout)](const Examples& examples) {
      return denoising_terms(network(input(examples), examples.timesteps.to(at::kFloat), examples.labels),
                             examples);
    };
  }
  return [input, network = Classifier(config, weights, dropout)](const Examples& examples) {
    return classification_terms(network(input(examples), examples.timesteps.to(at::kFloat)).logits,
                                examples.labels);
  };
}

at::Tensor TrainingObjective::denoising_terms(const at::Tensor& output, const Examples& examples) const {
  const auto halves = output.split(recipe_.network.config.channels, 1);
  const auto error = mean_of_each((halves[0] - examples.noise).square());
  // The bound teaches the variance alone.
  const auto loss =
      halves.size() == 1 ? error : error + diffusion_.bound(examples, halves[0].detach(), halves[1]);
  return at::stack({loss, error}, 1);
}

}  // namespace ballast
