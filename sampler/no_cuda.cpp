#include <stdexcept>

#include "sampler/probe.h"
#include "sampler/update_job.h"

namespace ballast {

Probe replayed(Probe probe, at::Device) { return probe; }
void run_on_gpu(const UpdateJob&) { throw std::logic_error("built without CUDA"); }

}  // namespace ballast
