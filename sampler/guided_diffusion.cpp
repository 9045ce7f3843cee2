#include "sampler/guided_diffusion.h"

#include <cmath>

#include "sampler/baselines.h"
#include "sampler/plug_and_play.h"

namespace ballast {
namespace {

using Kind = Technique::Kind;

Probed take_pass(Walk& walk, const Probes& probes, Draw noise) {
  switch (walk.process.technique.kind) {
    case Kind::kFreedom:
      return freedom_pass(walk, probes, noise);
    case Kind::kUniversal:
      return universal_pass(walk, probes, noise);
    case Kind::kDps:
      return dps_pass(walk, probes, noise);
    case Kind::kTfg:
      return tfg_pass(walk, probes, noise);
    default:
      Probed probed = walk.probe(probes.step, walk.x());
      walk.advance(probed, noise);
      return probed;
  }
}

void denoise(Walk& walk, const Probes& probes, const Observer& observe) {
  for (size_t step = 0; step < walk.process.schedule.size(); ++step) {
    walk.begin_step(step);
    const Level& level = walk.level();
    for (int pass = 1; pass < walk.process.technique.passes_at(level); ++pass) {
      walk.show(observe, take_pass(walk, probes, walk.extra_draw()), false);
      walk.x()
          .mul_(std::sqrt(1 - level.beta()))
          .add_(walk.trajectory.draw(walk.extra_draw()), std::sqrt(level.beta()));
    }
    walk.show(observe, take_pass(walk, probes, walk.own_draw()), true);
  }
}

}  // namespace

Probes make_probes(const Process& process, const Denoiser& denoiser, Guide guide, Guidance guidance) {
  const Kind kind = process.technique.kind;
  if (kind == Kind::kTfg) guide = smoothed(std::move(guide));
  Guide in_step = guide;
  if (kind == Kind::kPlugAndPlay) in_step = noise_matching_guide();
  if ((kind == Kind::kDps || kind == Kind::kTfg) && process.clamp)
    in_step = seen_through([](const at::Tensor& estimate) { return estimate.clamp(-1, 1); }, guide);
  return {make_probe(denoiser, in_step, guidance), make_guide_probe(guide),
          make_probe(denoiser, {}, Guidance::kNone)};
}

at::Tensor GuidedDiffusion::sample(const Batch& batch, const Observer& observe) {
  Walk walk(process_, batch, device_);
  if (process_.technique.kind == Kind::kPlugAndPlay) {
    plug_and_play(walk, probes_, batch, observe);
  } else {
    denoise(walk, probes_, observe);
  }
  return decode_ ? decode_(walk.x()) : walk.x();
}

}  // namespace ballast
