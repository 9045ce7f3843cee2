// What `ballast doctor` checks.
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

}  // namespace ballast
