#pragma once

#include "metrics/jackknife.h"
#include "metrics/neighbours.h"

namespace ballast::scoring {

/// The share of samples in some reference point's ball, and the reverse (Kynkäänniemi et al. 2019).
Jackknife precision(const Encounters& encounters);
Jackknife recall(const Encounters& encounters, const Neighbourhood& samples);

/// The reference balls around a sample, over k, and the share of them that hold one (Naeem et al. 2020).
Jackknife density(const Encounters& encounters);
Jackknife coverage(const Encounters& encounters, const Neighbourhood& samples);

}  // namespace ballast::scoring
