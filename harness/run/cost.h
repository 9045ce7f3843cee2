// Rough sizes of a row's work, from its architectures alone.
#pragma once

#include <cstdint>

#include "cluster/binding.h"
#include "harness/experiment/experiment.h"

namespace ballast {

/// Large enough to fill the device, and small enough to fit it and to share out evenly.
int64_t default_batch(const RowSettings& row, const Binding& binding, at::ScalarType precision);

/// Of one sample's convolutions and products.
double estimated_flops(const RowSettings& row);

/// Seconds of an H100 for one sample in fp16, to within a half for ADM's networks.
double estimated_gpu_seconds(const RowSettings& row);

/// Whether threads would mostly wait for each other in it, so that a rank for each core is faster.
bool is_small(const NetworkSettings& network, int64_t side);

/// In the store, with the activations.
int64_t bytes_per_sample(const RowSettings& row);

}  // namespace ballast
