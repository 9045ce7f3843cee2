// Times the real queue, store and gather around a sampler that only sleeps. docs/performance.md has its use.
#include "harness/run/sweep.h"

#include <ATen/ops/zeros.h>
#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include <thread>

#include "harness/common/ticker.h"
#include "harness/run/activations.h"

namespace ballast {
namespace {

class Sleeper final : public Workshop {
 public:
  explicit Sleeper(double seconds) : seconds_(seconds) {}

  FiniteImages sample(const PlannedRow&, const Batch& batch) override {
    const Stopwatch watch;
    std::this_thread::sleep_for(std::chrono::duration<double>(seconds_));
    slept += watch.seconds();
    return {at::zeros({batch.size(), 4, 4, 1}, at::kByte)};
  }
  Activations extract(const PlannedRow&, const at::Tensor& images) override {
    return {at::zeros({images.size(0), 8})};
  }

  double slept = 0;

 private:
  double seconds_;
};

/// The last rank is three times as slow as the others.
void time_sweep(Job& job, const ExperimentChoice& choice, const Store& store, double batch_seconds) {
  job.world.meet();
  const Stopwatch watch;
  const Experiment experiment = load_experiment(choice);
  const Json records = Json::parse(
      job.world.from_leader([&] { return to_text(identify_rows(experiment.rows, store, job.binding, {})); }));
  const auto rows = planned_rows(experiment.rows, records, store);
  job.world.from_leader([&] {
    enter_rows(rows, store, {});
    return "";
  });
  Sleeper sleeper(batch_seconds * (job.world.rank() + 1 == job.world.size() ? 3 : 1));
  std::atomic<size_t> most_files = 0;
  const auto count_files = [&](const Json&) {
    size_t files = 0;
    for (const auto& row : rows)
      files += Series::file_count(row.images) + Series::file_count(row.activations);
    most_files = std::max(files, most_files.load());
  };
  Sweep(job, store, sleeper, 30, count_files).complete(rows);
  const double swept = watch.seconds();
  for (const auto& row : rows) load_activations(job, row.activations, row.settings.samples);

  double slept = 0;
  for (const auto& text : job.world.from_all(std::to_string(sleeper.slept))) slept += std::stod(text);
  job.say(fmt::format(
      "{} ranks, {} rows of {}: {:.2f} s, of which {:.2f} s gathering; {:.2f}% of the ranks' time sampling; "
      "at most {} shards",
      job.world.size(), rows.size(), rows[0].settings.samples, watch.seconds(), watch.seconds() - swept,
      100 * slept / (watch.seconds() * job.world.size()), most_files.load()));
}

}  // namespace
}  // namespace ballast

// NOLINTNEXTLINE(bugprone-exception-escape): a benchmark may end that way.
int main(int argc, char** argv) {
  ballast::JobOptions job{.device = ballast::DeviceChoice::kCpu, .arguments = {argv + 1, argv + argc}};
  ballast::ExperimentChoice choice{
      .name = "fashion",
      .only = {
          "raw,raw_suppressed,first,first_suppressed,second,second_suppressed,filter,filter_suppressed"}};
  std::string out;
  double batch_seconds = 1;
  CLI::App app("Times a sweep of eight rows around a sampler that only sleeps");
  app.add_option("overrides", choice.overrides, "Such as samples=50000 batch=32");
  app.add_option("--out", out, "The store; one that is finished times a restart")->required();
  app.add_option("--ranks", job.ranks);
  app.add_option("--batch-seconds", batch_seconds);
  CLI11_PARSE(app, argc, argv);
  return ballast::run_job(
      job, [] {},
      [&](ballast::Job& rank) { ballast::time_sweep(rank, choice, ballast::Store(out), batch_seconds); });
}
