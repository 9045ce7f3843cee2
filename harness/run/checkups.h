// Checks of single steps, for `doctor` and `equivalence`.
#pragma once

#include <string>
#include <vector>

#include "harness/experiment/experiment.h"

namespace ballast {

struct Finding {
  bool sound = true;
  std::string text;
};

/// The fused ops against their plain forms, in each precision of the device.
std::vector<Finding> check_ops(at::Device device);

/// Whether the denoiser denoises reference images, and the guide gives a usable gradient. A wrong head count,
/// schedule or prediction loads without complaint, and shows only here.
std::vector<Finding> check_networks(const RowSettings& row, at::Device device);

/// How far a step in `precision` lies from one in float32: the "median" and the "worst" relative error, over
/// some samples, of the denoiser's "output" and of any "gradient". Under "levels" are the same for each
/// "timestep" of the row's schedule.
Json step_errors(const RowSettings& row, at::Device device, at::ScalarType precision);

}  // namespace ballast
