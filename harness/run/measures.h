// Metrics that compare each sample with its own condition: a guide's losses, and a judge's accuracy.
#pragma once

#include "formats/image_source.h"
#include "harness/run/job.h"
#include "harness/run/models.h"
#include "metrics/score.h"

namespace ballast {

bool has_measures(const RowSettings& row);

/// Collective. Adds the row's own metrics of `samples` to `scores`, in place of any of the same name, and to
/// rank 0's `record` what they rest on.
void add_measures(Job& job, Models& models, const RowSettings& row, ImageSource& samples, Scores& scores,
                  Json& record);

}  // namespace ballast
