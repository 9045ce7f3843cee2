#include "harness/run/job.h"

#include <fmt/format.h>
#include <torch/version.h>

#include <cstdlib>
#include <ctime>
#include <optional>
#include <set>
#include <thread>

#include "cluster/gpu.h"
#include "cluster/launch.h"
#include "cluster/stop.h"
#include "formats/error.h"
#include "harness/common/build_info.h"
#include "harness/common/ticker.h"
#include "harness/run/display.h"
#include "harness/run/provenance.h"
#include "networks/weights.h"

namespace ballast {
namespace {

/// Prints each distinct failure once. A stop is mentioned only if nothing failed, since a failure causes one.
int settle(const World& world, const std::vector<Outcome>& outcomes) {
  int status = kDone;
  std::set<std::string> said;
  for (size_t rank = 0; rank < outcomes.size(); ++rank) {
    const auto& [own, message] = outcomes[rank];
    if (own != kDone && (status == kDone || status == kStopped)) status = own;
    if (message.empty() || own == kStopped || !world.leads() || !said.insert(message).second) continue;
    const bool everywhere = world.size() == 1 || (rank == 0 && own == kBadInput);
    fmt::print(stderr, "ballast: {}{}\n",
               everywhere ? "" : fmt::format("rank {} on host {}: ", rank, world.hosts()[rank]), message);
  }
  if (status == kStopped && world.leads()) fmt::print(stderr, "ballast: {}\n", Stopped().what());
  return status;
}

}  // namespace

Outcome outcome_of(const std::exception& error) {
  if (dynamic_cast<const PeerLeft*>(&error)) return {};
  if (dynamic_cast<const Stopped*>(&error)) return {kStopped, error.what()};
  const auto* from_torch = dynamic_cast<const c10::Error*>(&error);
  const std::string message = from_torch ? from_torch->what_without_backtrace() : error.what();
  // LibTorch's own advice is for Python.
  if (const size_t end = message.find(" does not have a deterministic implementation");
      end != std::string::npos) {
    return {kBadInput, message.substr(0, end) +
                           " has no repeatable kernel on a GPU. Take that op out of your model, or set "
                           "deterministic: false, with which each run gives other samples"};
  }
  const bool bad_input = dynamic_cast<const InputError*>(&error) || dynamic_cast<const LaunchError*>(&error);
  return {bad_input ? kBadInput : kFailed, message};
}

JobOptions spread_over_cores(JobOptions options, const std::function<int64_t()>& most) {
  if (options.ranks == 0 && launched_ranks() == 0 && usable_gpus(options.device) == 0 && !threads_asked_for())
    options.ranks = even_ranks(most(), usable_cores(), usable_memory());
  return options;
}

Job::Job(World& ranks, const JobOptions& options)
    : world(ranks), binding(bind_rank(ranks, options.device)), collectives(ranks, binding, options.gather) {
  configure_arithmetic(/*deterministic=*/true);
  if (!world.leads()) return;
  // Now, since the user may well commit other work before a long run is scored.
  const auto asking = every(1, pulse);
  circumstances();
}

Share Job::share() {
  return {world.rank(), world.size(), [this](at::Tensor& tensor) { collectives.sum(tensor); }, carry_on};
}

std::pair<int64_t, int64_t> Job::part_of(int64_t count, int64_t block) const {
  const auto start = [&](int64_t rank) {
    return std::min((count + block - 1) / block * rank / world.size() * block, count);
  };
  return {start(world.rank()), start(world.rank() + 1)};
}

void Job::say(const std::string& line) const {
  if (world.leads()) fmt::print(stderr, "{}\n", line);
}

std::string Job::describe_rank() const {
  return fmt::format("rank {} on host {}: {}{}, {} thread{}", world.rank(), world.host(), binding.name,
                     device().is_cuda() ? fmt::format(" ({}, {})", device().str(), binding.uuid) : "",
                     binding.threads, binding.threads == 1 ? "" : "s");
}

Json Job::origin() const {
  return {{"ballast", kBuild.version},
          {"commit", kBuild.commit},
          {"sampling_code", kBuild.sampling_code},
          {"extraction_code", kBuild.extraction_code},
          {"libtorch", TORCH_VERSION},
          {"gpu_libraries", gpu_libraries()},
          {"device", binding.name},
          {"cpu", cpu_model()},
          {"threads", binding.threads}};
}

Json Job::provenance() const {
  Json json = origin();
  if (world.leads()) json.update(circumstances());
  const auto& hosts = world.hosts();
  json.update({{"mpi", mpi_version()},
               {"ranks", world.size()},
               {"hosts", std::set(hosts.begin(), hosts.end()).size()},
               {"gather", collectives.name()},
               {"time", format_time(std::time(nullptr))}});
  if (const char* job = std::getenv("SLURM_JOB_ID")) json["slurm_job"] = job;
  return json;
}

int run_job(const JobOptions& options, const std::function<void()>& check_early,
            const std::function<void(Job&)>& work) {
  catch_stop_signals();
  if (launched_ranks() == 0) {
    const int ranks = options.ranks > 0 ? options.ranks : usable_gpus(options.device);
    if (ranks > 1) {
      usable_gpus(options.device);
      check_early();
      return launch_ranks(ranks, options.arguments);
    }
  }
  World world(options.rank_timeout);
  std::optional<Job> job;
  Outcome outcome;
  try {
    if (options.ranks > 0 && options.ranks != world.size()) {
      throw InputError("--ranks is {}, but mpirun or srun started {}; leave it out", options.ranks,
                       world.size());
    }
    work(job.emplace(world, options));
    outcome.status = job->status;
  } catch (const std::exception& error) {
    outcome = outcome_of(error);
  }
  // If the others are stuck in a library that this rank has failed in, the job is aborted before they meet.
  auto impatient = every(15, [&, said = false]() mutable {
    if (outcome.status == kFailed && !std::exchange(said, true))
      fmt::print(stderr, "ballast: rank {} on host {}: {}\n", world.rank(), world.host(), outcome.message);
  });
  const auto outcomes = world.conclude(outcome);
  impatient = {};
  const int status = settle(world, outcomes);
  if (job && world.leads() && !job->output.empty()) {
    // mpirun forwards output in pieces, and splices the end of one into any line of standard error that
    // passes.
    if (launched_ranks() > 0) std::this_thread::sleep_for(std::chrono::milliseconds(200));
    print(job->output);
  }
  return report_to_launcher(status);
}

}  // namespace ballast
