// Results as people see them.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "formats/image_source.h"
#include "harness/common/json.h"

namespace ballast {

/// Aligned columns. The first line is the heading.
std::string format_columns(const std::vector<std::vector<std::string>>& lines);

/// A metric's value, with its interval where it has one.
std::string format_estimate(const std::string& metric, const Json& estimate);

/// The main metrics of some records. Rows of different protocols or sample counts get tables of their own.
/// Rows that were not run follow, each with the reason.
std::string format_tables(const Json& records);

/// The extractor, reference, protocol and sample count behind a record's figures.
std::string describe_protocol(const Json& record);

/// Equal for scored records whose figures can be compared.
std::string protocol_key(const Json& record);

/// The first images, ten to a line, so that with ten cyclic classes each column is one class.
/// A `whole` grid has every image, at its own size.
void write_grid(const std::filesystem::path& path, ImageSource& images, bool whole = false);

/// Writes to standard output, or throws.
void print(const std::string& text);

}  // namespace ballast
