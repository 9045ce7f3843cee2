#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAGuard.h>

#include <map>
#include <memory>

#include "sampler/probe.h"

namespace ballast {
namespace {

struct Recording {
  Tensors inputs, outputs;
  at::cuda::CUDAGraph graph;
};

/// Graphs never run at once, so a new one shares the memory of any that is alive.
at::cuda::MempoolId_t shared_pool(const std::shared_ptr<Recording>& newcomer) {
  static std::vector<std::weak_ptr<Recording>> recordings;
  std::erase_if(recordings, [](const auto& recording) { return recording.expired(); });
  const auto pool =
      recordings.empty() ? at::cuda::MempoolId_t{0, 0} : recordings.front().lock()->graph.pool();
  recordings.push_back(newcomer);
  return pool;
}

void release_cached_memory() {
  c10::cuda::device_synchronize();
  c10::cuda::CUDACachingAllocator::emptyCache();
}

std::shared_ptr<Recording> record(const Probe& probe, const Tensors& inputs) {
  // Freed memory is reused only on the stream that it came from.
  static const auto stream = c10::cuda::getStreamFromPool();
  auto recording = std::make_shared<Recording>();
  for (const auto& input : inputs) recording->inputs.push_back(input.clone());
  release_cached_memory();
  const c10::cuda::CUDAStreamGuard guard(stream);
  probe(recording->inputs);  // The libraries choose their algorithms, which cannot be captured.
  release_cached_memory();

  // Thread-local, because NCCL's threads go on calling CUDA.
  recording->graph.capture_begin(shared_pool(recording), cudaStreamCaptureModeThreadLocal);
  try {
    recording->outputs = probe(recording->inputs);
  } catch (...) {
    try {
      recording->graph.capture_end();
    } catch (const c10::Error&) {  // NOLINT(bugprone-empty-catch): the first error is the cause.
    }
    throw;
  }
  recording->graph.capture_end();
  return recording;
}

}  // namespace

Probe replayed(Probe probe, at::Device device) {
  if (!device.is_cuda()) return probe;
  using ByBatch = std::map<int64_t, std::shared_ptr<Recording>>;
  return [probe = std::move(probe), recordings = std::make_shared<ByBatch>()](const Tensors& inputs) {
    auto& recording = (*recordings)[inputs[0].size(0)];
    if (!recording) recording = record(probe, inputs);
    for (size_t i = 0; i < inputs.size(); ++i) recording->inputs[i].copy_(inputs[i]);
    recording->graph.replay();
    return recording->outputs;
  };
}

}  // namespace ballast
