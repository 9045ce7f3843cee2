#pragma once

#include "metrics/jackknife.h"
#include "metrics/score.h"

namespace ballast::scoring {

/// The mean over splits of 5,000 of exp E KL(p(y|x) ‖ p(y)) (Salimans et al. 2016). The ADM protocol splits
/// in file order and counts a short last split in full; the exact one shuffles, and weighs splits by size.
Jackknife inception_score(const at::Tensor& logits, Protocol protocol);

}  // namespace ballast::scoring
