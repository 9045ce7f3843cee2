// Diffusion models as plug-and-play priors (Graikos et al., 2022): the image is optimised, not denoised.
#pragma once

#include "sampler/walk.h"

namespace ballast {

/// Minus the mean squared distance from the condition's last tensor, which is the true noise.
Guide noise_matching_guide();

/// One round for each step of the schedule. It leaves the result in `walk.x()`.
void plug_and_play(Walk& walk, const Probes& probes, const Batch& batch, const Observer& observe);

}  // namespace ballast
