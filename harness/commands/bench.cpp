#include <fmt/format.h>

#include <algorithm>

#include "cluster/gpu.h"
#include "cluster/stop.h"
#include "harness/commands/commands.h"
#include "harness/experiment/names.h"
#include "harness/run/cost.h"
#include "harness/run/display.h"
#include "harness/run/workshop.h"
#include "harness/ticker.h"

namespace ballast {
namespace {

/// Whole trajectories, as a run samples them: networks, filter, noise and update.
Json time_step(const Job& job, const BenchOptions& options) {
  const AdmConfig& config = denoiser_presets().at(options.model);
  const auto& guide = classifier_presets().at(
      options.model == "fashion" ? "fashion" : fmt::format("classifier{}", config.image_size));
  const auto asked = value_of(options.precision, kPrecisions);
  const Placement placement{job.device(),
                            asked == at::ScalarType::Undefined ? default_precision(job.device()) : asked};
  const int64_t batch =
      options.batch > 0 ? options.batch : default_batch(config, job.binding, placement.dtype);

  const Stopwatch start;
  const Weights weights = random_weights(placement);
  const Probe probe =
      adm_probe(std::make_shared<UNet>(config, weights), std::make_shared<Classifier>(guide, weights),
                value_of(options.guidance, kGuidances), {});
  GuidedDiffusion method({.shape = {config.channels, config.image_size, config.image_size},
                          .schedule = make_schedule(linear_betas(1000), std::to_string(options.steps)),
                          .rule = {.first_moment = true, .second_moment = true, .suppression = 1}},
                         replayed(probe, job.device()), job.device());
  const auto milliseconds = [&] {
    const Stopwatch watch;
    const auto images =
        method.sample(make_batch(0, batch, {guide.outputs}, 0), [](const StepView&) { carry_on(); });
    // Arithmetic on NaN may run at another speed.
    if (!images.isfinite().all().item<bool>())
      throw std::runtime_error("the benchmark's samples are not finite");
    return 1e3 * watch.seconds() / static_cast<double>(batch * options.steps);
  };
  milliseconds();
  const double warm_up = start.seconds();
  if (job.device().is_cuda()) take_peak_gpu_memory();
  std::array<double, 5> times{};
  std::ranges::generate(times, milliseconds);
  std::ranges::sort(times);
  Json result{{"model", options.model},
              {"guidance", options.guidance},
              {"precision", name_of(placement.dtype, kPrecisions)},
              {"batch", batch},
              {"device", job.binding.name},
              {"threads", job.binding.threads},
              {"ms_per_sample_step", times[2]},
              {"fastest", times.front()},
              {"slowest", times.back()},
              {"warm_up_seconds", warm_up}};
  if (job.device().is_cuda()) result["peak_gib"] = static_cast<double>(take_peak_gpu_memory()) / (1 << 30);
  return result;
}

}  // namespace

int bench_command(const BenchOptions& options) {
  JobOptions one_rank = options.job;
  one_rank.ranks = 1;
  return run_job(
      one_rank, [] {},
      [&](Job& job) {
        const Json result = time_step(job, options);
        if (options.json) return print(to_text(result) + "\n");
        print(fmt::format(
            "{}, {}, batch {}, {} on {} threads\n{:.3f} ms per sample and step (median of 5 trajectories; "
            "{:.3f} to {:.3f}){}\n",
            options.model, result.value("precision", ""), result.value("batch", 0), job.binding.name,
            job.binding.threads, result.value("ms_per_sample_step", 0.0), result.value("fastest", 0.0),
            result.value("slowest", 0.0),
            result.contains("peak_gib") ? fmt::format(", {:.1f} GiB", result.value("peak_gib", 0.0)) : ""));
      });
}

}  // namespace ballast
