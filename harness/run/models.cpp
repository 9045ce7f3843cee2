#include "harness/run/models.h"

#include <ATen/ops/full_like.h>
#include <fmt/format.h>

#include "cluster/gpu.h"

namespace ballast {
namespace {

using Kind = GuideSettings::Kind;

}  // namespace

std::string probe_key(const RowSettings& row, at::ScalarType dtype) {
  Json facts = row.sampling;
  for (const char* outside :
       {"seed",    "steps",  "schedule", "solver", "variance",    "eta",         "labels",
        "scale",   "filter", "eta_m",    "eta_v",  "lambda",      "suppression", "suppression_schedule",
        "rescale", "rule",   "passes",   "window", "refinements", "rate",        "rho",
        "sigma"}) {
    facts.erase(outside);
  }
  std::string key = fmt::format("{} {} {}", to_text(facts), c10::toString(dtype), row.graph);
  for (const auto* network : row.networks()) key += network->weights.path.string();
  for (const auto& guide : row.guides) key += guide.mask.path.string();
  return key;
}

Denoiser Models::denoiser(const RowSettings& row, at::ScalarType dtype) {
  Denoiser plain = networks.denoiser(row.denoiser, dtype);
  if (row.cfg.weight != 1)
    return classifier_free(plain, row.cfg.null_label, row.cfg.weight, row.cfg.channels);
  if (!row.denoiser_label) return plain;
  return [plain, label = *row.denoiser_label](const at::Tensor& x, const at::Tensor& timesteps,
                                              const at::Tensor& labels) {
    return plain(x, timesteps, at::full_like(labels, label));
  };
}

ImageMap Models::degradation(const GuideSettings& guide, const RowSettings& row) {
  if (guide.kind == Kind::kSuperResolution) return shrinking(guide.factor);
  return masking(images.hole(guide, row.image_shape).to(networks.device()));
}

Guide Models::guide(const RowSettings& row, at::ScalarType dtype) {
  std::vector<GuideTerm> terms;
  for (const GuideSettings& term : row.guides) {
    if (!term.network) {
      terms.push_back({measurement_guide(degradation(term, row)), term.weight, 1});
    } else if (term.kind == Kind::kStyle) {
      terms.push_back(
          {style_guide(networks.perceiver(*term.network, dtype), term.content_weight, term.style_weight),
           term.weight, 2});
    } else if (term.kind == Kind::kObjective) {
      terms.push_back({objective_guide(networks.objective(*term.network)), term.weight});
    } else {
      const bool by_entropy = row.process.technique.kind == Technique::Kind::kEdDpm;
      terms.push_back({classifier_guide(networks.classifier(*term.network, dtype), by_entropy), term.weight});
    }
  }
  const Guide sum = weighted_sum(terms);
  return row.decoder ? seen_through(networks.decoder(*row.decoder, row.latent_scale, dtype), sum) : sum;
}

Batch Models::conditioned(const RowSettings& row, Batch batch, at::ScalarType dtype) {
  for (const GuideSettings& term : row.guides) {
    if (row.guidance == Guidance::kNone || !term.has_images()) continue;
    const auto originals = images.originals(term, row.image_shape, batch.indices).to(networks.device());
    if (!term.network) {
      batch.tensors.push_back(degradation(term, row)(originals));
      continue;
    }
    const Perceiver perceive = networks.perceiver(*term.network, dtype);
    batch.tensors.push_back(perceive(originals).content);
    batch.tensors.push_back(
        perceive(images.styles(term, row.image_shape, batch.indices).to(networks.device())).style);
  }
  return batch;
}

Probes Models::probes(const RowSettings& row, at::ScalarType dtype) {
  configure_arithmetic(row.deterministic);
  Probes& probes = probes_[probe_key(row, dtype)];
  if (probes.step) return probes;
  probes = make_probes(row.process, denoiser(row, dtype),
                       row.guidance == Guidance::kNone ? Guide() : guide(row, dtype), row.guidance);
  for (Probe* probe : {&probes.step, &probes.guide, &probes.denoiser}) {
    if (row.graph) *probe = replayed(*probe, networks.device());
  }
  return probes;
}

GuidedDiffusion Models::method(const RowSettings& row, at::ScalarType dtype) {
  Process process = row.process;
  if (row.rule && row.guidance != Guidance::kNone) process.rule.custom = networks.rule(*row.rule);
  return {process, probes(row, dtype), networks.device(),
          row.decoder ? networks.decoder(*row.decoder, row.latent_scale, dtype) : ImageMap()};
}

void Models::unload() {
  probes_.clear();
  networks.clear();
  if (networks.device().is_cuda()) release_cached_gpu_memory();
}

at::Tensor to_bytes(const RowSettings& row, const at::Tensor& images) {
  return to_bytes(images, row.decoder.has_value());
}

}  // namespace ballast
