// One pass of each baseline that denoises: it takes the walk to the next level, with `noise` as the solver's.
// Every norm is a sample's own, so that no sample depends on its neighbours.
#pragma once

#include "sampler/walk.h"

namespace ballast {

/// Yu et al. (2023).
Probed freedom_pass(Walk& walk, const Probes& probes, Draw noise);
/// Bansal et al. (2023).
Probed universal_pass(Walk& walk, const Probes& probes, Draw noise);
/// Chung et al. (2023).
Probed dps_pass(Walk& walk, const Probes& probes, Draw noise);
/// Ye et al. (2024).
Probed tfg_pass(Walk& walk, const Probes& probes, Draw noise);

}  // namespace ballast
