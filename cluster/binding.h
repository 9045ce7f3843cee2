#pragma once

#include <c10/core/Device.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "cluster/world.h"

namespace ballast {

enum class DeviceChoice { kAuto, kCpu, kGpu };

/// What a rank computes on.
struct Binding {
  c10::Device device = c10::kCPU;
  std::string name;    ///< The GPU's model, or the CPU's instruction set.
  std::string uuid;    ///< Of a GPU.
  int64_t memory = 0;  ///< Of a GPU.
  int threads = 1;
  /// Whether every rank has a GPU of its own, and sees those of the others on its host.
  bool suits_nccl = false;
};

/// Whether this process may open an NVIDIA GPU that the user has not hidden, whether or not CUDA can use it.
bool shows_a_gpu(const std::filesystem::path& root = "/");

/// How many GPUs to use, of those visible. Refuses to fall back to the CPU where a GPU was asked for, was
/// allocated, or shows.
int usable_gpus(DeviceChoice choice);

/// Collective. Takes the GPU of this rank's number on its host, and an even share of the cores that it may
/// use, or OMP_NUM_THREADS. CUDA_VISIBLE_DEVICES is honoured and never rewritten.
Binding bind_rank(World& world, DeviceChoice choice);

/// OMP_NUM_THREADS, if it is set.
std::optional<int> threads_asked_for();
/// Those that this process may run on.
int usable_cores();
/// In bytes: the host's, or the limit of a container or a Slurm job.
int64_t usable_memory(const std::filesystem::path& root = "/");
/// As many ranks as suit these cores and bytes, with the same number of threads each.
int even_ranks(int64_t most, int cores, int64_t memory);

}  // namespace ballast
