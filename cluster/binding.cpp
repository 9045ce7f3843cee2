#include "cluster/binding.h"

#include <ATen/Parallel.h>
#include <ATen/Version.h>
#include <fmt/format.h>
#include <malloc.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <set>

#include "cluster/gpu.h"
#include "cluster/launch.h"

namespace ballast {
namespace {

bool inside_gpu_allocation() {
  return std::ranges::any_of(
      std::initializer_list<const char*>{"SLURM_JOB_GPUS", "SLURM_STEP_GPUS", "SLURM_GPUS_ON_NODE"},
      [](const char* variable) {
        const char* value = std::getenv(variable);
        // The first two list devices; the last counts them.
        return value && *value && fmt::format("{}={}", variable, value) != "SLURM_GPUS_ON_NODE=0";
      });
}

cpu_set_t own_cores() {
  cpu_set_t cores;
  sched_getaffinity(0, sizeof(cores), &cores);
  return cores;
}

/// LibTorch would take one thread under mpirun, and every core otherwise.
int threads_for_rank(World& world) {
  const cpu_set_t cores = own_cores();
  const std::string own = world.host() + std::string(reinterpret_cast<const char*>(&cores), sizeof(cores));
  const auto sharing = static_cast<int>(std::ranges::count(world.from_all(own), own));
  return std::max(threads_asked_for().value_or(usable_cores() / sharing), 1);
}

/// A step frees and allocates the same maps each time. Handing them back to the system would cost page
/// faults.
void keep_freed_memory() {
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, -1);
}

}  // namespace

std::optional<int> threads_asked_for() {
  const char* wanted = std::getenv("OMP_NUM_THREADS");
  return wanted && *wanted ? std::optional(static_cast<int>(std::strtol(wanted, nullptr, 10))) : std::nullopt;
}

int usable_cores() {
  const cpu_set_t cores = own_cores();
  return CPU_COUNT(&cores);
}

int64_t usable_memory(const std::filesystem::path& root) {
  int64_t memory = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string number, controller, group;
       getline(groups, number, ':') && getline(groups, controller, ':') && getline(groups, group);) {
    // Version 2 names no controller. Slurm limits a group above the process's own.
    const char* file = controller.empty() ? "memory.max" : "memory.limit_in_bytes";
    auto folder = root / "sys/fs/cgroup" / controller;
    for (const auto& part : std::filesystem::path("." + group)) {
      folder /= part;
      if (int64_t limit = 0; std::ifstream(folder / file) >> limit) memory = std::min(memory, limit);
    }
  }
  return memory;
}

int even_ranks(int64_t most, int cores, int64_t memory) {
  constexpr int64_t kMostRanks = 16, kMemoryPerRank = int64_t{4} << 30;
  auto ranks =
      static_cast<int>(std::clamp<int64_t>(std::min({most, kMostRanks, memory / kMemoryPerRank}), 1, cores));
  while (cores % ranks != 0) --ranks;
  return ranks;
}

bool shows_a_gpu(const std::filesystem::path& root) {
  if (const char* listed = std::getenv("CUDA_VISIBLE_DEVICES")) {
    // The last is what Slurm gives a job without GPUs.
    if (std::set<std::string>{"", "-1", "NoDevFiles"}.contains(listed)) return false;
  }
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator(root / "dev", unreadable)) {
    const std::string name = entry.path().filename();
    // A job may list the devices that its control group withholds, but cannot open them.
    if (name.starts_with("nvidia") && std::isdigit(name[6]) != 0 && std::ifstream(entry.path())) return true;
  }
  return false;
}

int usable_gpus(DeviceChoice choice) {
  if (choice == DeviceChoice::kCpu) return 0;
  if (const int gpus = visible_gpus(); gpus > 0) return gpus;
  const char* expected = choice == DeviceChoice::kGpu ? "a GPU was asked for"
                         : inside_gpu_allocation()    ? "this job was allocated GPUs"
                         : shows_a_gpu()              ? "this host has a GPU"
                                                      : nullptr;
  if (expected == nullptr) return 0;
  throw LaunchError(
      fmt::format("{}, but {}. To use the CPU all the same, pass --device cpu", expected,
                  built_with_cuda()
                      ? fmt::format("none is usable with {}; check CUDA_VISIBLE_DEVICES, and run ./bootstrap "
                                    "build --cuda on this host to get a build that suits its driver",
                                    gpu_libraries())
                      : "this build has no CUDA; run ./bootstrap build --cuda"));
}

Binding bind_rank(World& world, DeviceChoice choice) {
  Binding binding{.name = "CPU with " + at::get_cpu_capability(), .threads = threads_for_rank(world)};
  at::set_num_threads(binding.threads);
  // Under --gpus-per-task each rank sees one device, numbered 0.
  const int gpus = usable_gpus(choice);
  if (gpus > 0) {
    binding.device = {c10::kCUDA, static_cast<c10::DeviceIndex>(world.local_rank() % gpus)};
    const GpuInfo gpu = select_gpu(binding.device.index());
    binding.name = gpu.name;
    binding.uuid = gpu.uuid;
    binding.memory = gpu.memory;
  } else {
    keep_freed_memory();
  }
  const auto uuids = world.from_all(binding.uuid);
  if (binding.uuid.empty() && std::ranges::count(uuids, "") < world.size()) {
    throw LaunchError("this rank sees no GPU, while others do; give each task a GPU, or pass --device cpu");
  }
  const bool sees_all = gpus >= std::ranges::count(world.hosts(), world.host());
  const bool all_see_all = std::ranges::count(world.from_all(sees_all ? "" : "no"), "no") == 0;
  binding.suits_nccl = all_see_all && std::set(uuids.begin(), uuids.end()).size() == uuids.size();
  return binding;
}

}  // namespace ballast
