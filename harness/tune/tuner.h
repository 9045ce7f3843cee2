#pragma once

#include <vector>

#include "harness/run/runner.h"

namespace ballast {

/// Collective. Tunes the rows together, as an ordinary run in `store.tuning()`, and replaces each by one with
/// the scale and k that were found. Its captions say how, under "tuning".
void tune_rows(Job& job, Runner& runner, const Store& store, const std::vector<RowSettings*>& rows,
               const ResumeOptions& resume);

/// The same for a row whose search in `store` is over. Any other row stays as it is.
void recall_tuning(RowSettings& row, const Store& store, const Binding& binding);

/// About what tuning draws for a row whose range does not widen.
int64_t tuning_samples(const RowSettings& row);

}  // namespace ballast
