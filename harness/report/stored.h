// What a trial has in its run's folder.
#pragma once

#include "harness/report/document.h"
#include "harness/report/rows.h"
#include "harness/store/store.h"

namespace ballast::report {

// NOLINTNEXTLINE(bugprone-exception-escape): moving JSON does not throw.
struct Stored {
  Store store;
  Json record;
  /// Empty if the result cannot be read. Only the metrics that tables show keep their influences.
  std::map<std::string, Estimate> estimates;
};

/// The samples that stand side by side in a report.
std::vector<int64_t> shown_samples(const Json& record);

/// Makes `copy` a run with the rows' records, results, traces and shown samples, and no path of this machine.
void write_records(const Rows& rows, const Store& copy);

/// Of a uint8 [H, W, C] image, shrunk to at most `side`.
Picture picture_of(const at::Tensor& image, int64_t side);

}  // namespace ballast::report
