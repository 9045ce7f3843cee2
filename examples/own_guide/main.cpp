// Samples the Fashion denoiser with a guide of its own, which wants dark images, and scores the result.
#include <ATen/TensorOperators.h>
#include <ATen/ops/full_like.h>
#include <fmt/format.h>

#include "formats/arrays.h"
#include "metrics/score.h"
#include "networks/adm.h"
#include "sampler/guided_diffusion.h"

using namespace ballast;

// NOLINTNEXTLINE(bugprone-exception-escape)
int main() {
  const std::filesystem::path folder = FASHION;
  const StateDict weights = read_checkpoint(folder / "denoiser.pt");
  const UNet unet(denoiser_presets().at("fashion"), Weights(weights, {}));
  const Denoiser denoiser = [&](const at::Tensor& x, const at::Tensor& timesteps, const at::Tensor& labels) {
    return unet(x, timesteps, at::full_like(labels, 10));  // "no class"
  };

  // A guide is log P of each image, up to a constant. Ballast differentiates it through the denoiser.
  const Guide darkness =
      objective_guide([](const at::Tensor& images, const Condition&) { return -images.mean({1, 2, 3}); });

  const auto judge = load_extractor("fashion", folder / "judge.pt", at::kCPU);
  const auto reference = read_npz(folder / "reference.npz", {"arr_0"}).at("arr_0").slice(0, 0, 500);
  const Scorer scorer({judge->extract(reference)}, Protocol::kExact);

  for (const double scale : {0, 400}) {
    const Process process{.shape = {1, 28, 28},
                          .schedule = make_schedule(linear_betas(1000), "10"),
                          .rule = {.first_moment = true, .second_moment = true, .scale = scale}};
    GuidedDiffusion method(process, make_probes(process, denoiser, darkness, Guidance::kClean), at::kCPU);
    const auto images = to_bytes(method.sample(make_batch(0, 32, {}, process.seed), {}));
    const Estimate fid = scorer.score({judge->extract(images)}).estimates.front();
    fmt::print("scale {}: grey level {:.0f}, {} {:.1f} [{:.1f}, {:.1f}]\n", scale,
               images.mean(at::kDouble).item<double>(), fid.metric, fid.value, fid.low, fid.high);
  }
}
