// A report's figures. What cannot be made from a run's folder is left out with a remark.
#pragma once

#include "harness/report/document.h"
#include "harness/report/rows.h"

namespace ballast::report {

/// Metrics against scale, precision against recall, FID against sample count, and cost.
Section charts_section(const Rows& rows);

/// The same samples across rows, and each row's grid. Larger images are shrunk to `side`.
Section samples_section(const Rows& rows, int64_t side);

/// The gradients, estimates and second moments of the rows that were traced.
Section traces_section(const Rows& rows, int64_t side);

/// FID of a row's first sixteenth, eighth, quarter and half, and of all of it; at its first seed.
/// Throws a `std::runtime_error` that says what is missing.
std::vector<PlotPoint> fid_by_samples(const Row& row);

/// At most `most` of the rows, with each sweep of the scale at its best. A caption gets what was left out.
Rows choose_rows(const Rows& comparable, size_t most, std::string& caption);

/// Tells a figure from its like for other sets of rows, if there are `sets` of them.
void name_basis(Figure& figure, const Row& row, size_t sets);

}  // namespace ballast::report
