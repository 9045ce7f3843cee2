#include "harness/run/measures.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>

#include <algorithm>

#include "cluster/stop.h"
#include "harness/run/digests.h"
#include "harness/run/image_set.h"
#include "harness/store/shard.h"
#include "metrics/mean.h"

namespace ballast {
namespace {

/// float32 [N] for each metric. Of two guides with the same metric, the first gives it.
Arrays measure(Models& models, const RowSettings& row, const at::Tensor& images, const Batch& batch) {
  Arrays values;
  const auto device = images.device();
  if (row.judge) {
    const auto logits =
        models.networks.classifier(*row.judge, at::kFloat)(images, images.new_zeros({batch.size()}));
    values["accuracy"] = logits.argmax(1).eq(batch.labels.to(device)).to(at::kFloat);
  }
  for (const GuideSettings& guide : row.guides) {
    if (!guide.has_images()) continue;
    const auto originals = models.images.originals(guide, row.image_shape, batch.indices).to(device);
    if (guide.network) {
      const Perceiver perceive = models.networks.perceiver(*guide.network, at::kFloat);
      const Perception seen = perceive(images);
      const auto styles = models.images.styles(guide, row.image_shape, batch.indices).to(device);
      values.emplace("content_loss", perceptual_loss(seen.content, perceive(originals).content));
      values.emplace("style_loss", perceptual_loss(seen.style, perceive(styles).style));
      continue;
    }
    auto errors = ((images - originals) / 2).square().mean(1).flatten(1);
    if (guide.kind == GuideSettings::Kind::kInpainting)
      errors = errors.masked_select(models.images.hole(guide, row.image_shape).flatten().to(device))
                   .view({batch.size(), -1});
    values.emplace("rmse", errors.mean(1).sqrt());
  }
  return values;
}

void describe_measures(Models& models, const RowSettings& row, Json& record) {
  Json basis = Json::object();
  if (row.judge) {
    basis["judge"] = describe(*row.judge);
    basis["judge"]["sha256"] = cached_digest(row.judge->weights.path);
  }
  for (const GuideSettings& guide : row.guides) {
    if (!guide.has_images()) continue;
    Json& own = basis[guide.section] = describe(guide);
    // These shape the guidance, but not the metrics.
    for (const char* key : {"weight", "content_weight", "style_weight", "factor"}) own.erase(key);
    for (const auto& [key, file] : guide.image_files()) own[key + "_sha256"] = digest_once(file.path);
    if (const auto& network = guide.network) own["sha256"] = cached_digest(network->weights.path);
    const int64_t count = models.images.count(guide.images, row.image_shape);
    if (guide.network && !guide.diagonal && !record.contains("pairs")) {
      record["pairs"] = {{"content", guide.images.path},
                         {"style", guide.styles.path},
                         {"contents", count},
                         {"styles", models.images.count(guide.styles, row.image_shape)}};
    }
    if (record.contains("reference_sha256")) continue;
    // With no reference, the guide's images take its place.
    record.update({{"extractor", guide.network ? "vgg19" : "none"},
                   {"extractor_sha256", own.value("sha256", "")},
                   {"reference", guide.images.path},
                   {"reference_sha256", short_hash({own, row.image_shape})},
                   {"reference_images", count},
                   {"protocol", "exact"}});
  }
  record["measures"] = basis;
}

}  // namespace

bool has_measures(const RowSettings& row) {
  return row.judge || std::ranges::any_of(row.guides, &GuideSettings::has_images);
}

void add_measures(Job& job, Models& models, const RowSettings& row, ImageSource& samples, Scores& scores,
                  Json& record) {
  const int64_t block = std::clamp<int64_t>(
      (job.device().is_cuda() ? 1 << 21 : 1 << 15) / (row.image_shape[1] * row.image_shape[2]), 1, 64);
  const auto [first, end] = job.part_of(samples.size(), block);
  std::vector<Arrays> parts;
  for (int64_t index = first; index < end; index += block) {
    carry_on();
    const Batch batch = make_batch(index, std::min(block, end - index), row.labelling, row.process.seed);
    parts.push_back(
        measure(models, row, from_bytes(at::cat(samples.read(index, batch.size())).to(job.device())), batch));
  }

  const Arrays own = concatenate(parts);
  const int64_t strata = row.labelling.random || row.labelling.classes < 2 ? 0 : row.labelling.classes;
  for (const std::string metric : {"accuracy", "content_loss", "style_loss", "rmse"}) {
    const auto values = job.collectives.gather(own.contains(metric) ? own.at(metric) : at::Tensor());
    if (!values.defined()) continue;
    std::erase_if(scores.estimates, [&](const Estimate& estimate) { return estimate.metric == metric; });
    scores.estimates.push_back(
        estimate_mean(metric, metric == "accuracy" ? values.to(at::kBool) : values, strata));
  }
  if (!job.world.leads()) return;
  describe_measures(models, row, record);
  record["provenance"] = job.provenance();
}

}  // namespace ballast
