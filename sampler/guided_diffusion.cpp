#include "sampler/guided_diffusion.h"

#include <ATen/DeviceAccelerator.h>
#include <ATen/ops/tensor.h>
#include <c10/core/Event.h>

#include <deque>

#include "sampler/trajectory.h"

namespace ballast {
namespace {

/// Keeps the host a few steps ahead of a GPU: enough that the GPU never waits, and few enough that an
/// observer can stop a batch within a second.
class Pacer {
 public:
  void step_queued(at::Device device) {
    constexpr size_t kStepsAhead = 4;
    if (device.is_cpu()) return;
    queued_.emplace_back(device.type()).record(at::accelerator::getCurrentStream(device.index()));
    if (queued_.size() <= kStepsAhead) return;
    queued_.front().synchronize();
    queued_.pop_front();
  }

 private:
  std::deque<c10::Event> queued_;
};

}  // namespace

GuidedDiffusion::GuidedDiffusion(Process process, Probe probe, at::Device device)
    : process_(std::move(process)), probe_(std::move(probe)) {
  std::vector<float> levels;
  for (const Level& level : process_.schedule) {
    const auto estimate = estimate_weights(level, process_.prediction, false);
    levels.insert(levels.end(), {static_cast<float>(level.timestep), estimate.from_x, estimate.from_output});
  }
  levels_ = at::tensor(levels).view({-1, 3}).to(device);
}

at::Tensor GuidedDiffusion::sample(const Batch& batch, const Observer& observe) {
  const auto device = levels_.device();
  const auto labels = batch.labels.to(device);
  const Schedule& schedule = process_.schedule;
  Trajectory trajectory(batch.indices.to(device), process_.shape, process_.seed, process_.rule);
  Pacer pacer;
  for (size_t step = 0; step < schedule.size(); ++step) {
    const auto probed = probe_({trajectory.x(), labels, levels_[static_cast<int64_t>(step)]});
    const auto gradient = probed.size() > 1 ? probed[1] : at::Tensor();
    trajectory.advance(probed[0], gradient,
                       estimate_weights(schedule[step], process_.prediction, process_.clamp),
                       process_.solver.weights(schedule, step), process_.rule.weights(step, schedule.size()));
    pacer.step_queued(device);
    if (observe) observe({step, trajectory.x(), gradient, trajectory.shaped_gradient()});
  }
  return trajectory.x();
}

}  // namespace ballast
