#include <fmt/format.h>

#include <algorithm>

#include "cluster/gpu.h"
#include "cluster/stop.h"
#include "harness/commands/commands.h"
#include "harness/common/ticker.h"
#include "harness/experiment/document.h"
#include "harness/experiment/names.h"
#include "harness/experiment/row_settings.h"
#include "harness/run/cost.h"
#include "harness/run/display.h"
#include "harness/run/models.h"
#include "harness/run/precision.h"

namespace ballast {
namespace {

RowSettings row_for(const BenchOptions& options) {
  const bool latent = options.model.starts_with("dit");
  const std::string side = !latent                     ? options.model.substr(3, options.model.find('_') - 3)
                           : options.model == "dit512" ? "512"
                                                       : "256";
  Document document;
  for (const std::string& setting :
       {"denoiser=" + options.model,
        "guide=" + (options.model == "fashion" ? "fashion" : "classifier" + side), std::string("filter=both"),
        std::string("suppression=1"), "guidance=" + options.guidance, "precision=" + options.precision,
        fmt::format("steps={}", options.steps)}) {
    document.apply_override(setting);
  }
  for (const auto& assignment : options.overrides) document.apply_override(assignment);
  if (!Settings(document.shared).has("denoiser.script")) document.apply_override("denoiser.weights=random");
  Settings settings(document.shared);
  return read_row(options.model, settings, "bench", false);
}

/// Whole trajectories, as a run samples them: networks, filter, noise and update.
Json time_step(const Job& job, const BenchOptions& options) {
  const RowSettings row = row_for(options);
  const auto dtype = precision_on(job.device(), row);
  const int64_t batch = options.batch > 0 ? options.batch : default_batch(row, job.binding, dtype);

  const Stopwatch start;
  Models models(job.device(), true);
  GuidedDiffusion method = models.method(row, dtype);
  const Batch samples = models.conditioned(row, make_batch(0, batch, row.labelling, 0), dtype);
  const auto milliseconds = [&] {
    const Stopwatch watch;
    const auto images = method.sample(samples, [](const StepView&) { carry_on(); });
    // Arithmetic on NaN may run at another speed.
    if (!images.isfinite().all().item<bool>())
      throw std::runtime_error("the benchmark's samples are not finite");
    return 1e3 * watch.seconds() / static_cast<double>(batch * row.process.schedule.size());
  };
  milliseconds();
  const double warm_up = start.seconds();
  if (job.device().is_cuda()) take_peak_gpu_memory();
  std::vector<double> times(options.repeats);
  std::ranges::generate(times, milliseconds);
  std::ranges::sort(times);
  Json result{{"model", options.model},
              {"guidance", options.guidance},
              {"precision", name_of(dtype, kPrecisions)},
              {"batch", batch},
              {"device", job.binding.name},
              {"threads", job.binding.threads},
              {"ms_per_sample_step", (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2},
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
            "{}, {}, batch {}, {} on {} threads\n{:.3f} ms per sample and step (median of {} trajectories; "
            "{:.3f} to {:.3f}){}\n",
            options.model, result.value("precision", ""), result.value("batch", 0), job.binding.name,
            job.binding.threads, result.value("ms_per_sample_step", 0.0), options.repeats,
            result.value("fastest", 0.0), result.value("slowest", 0.0),
            result.contains("peak_gib") ? fmt::format(", {:.1f} GiB", result.value("peak_gib", 0.0)) : ""));
      });
}

}  // namespace ballast
