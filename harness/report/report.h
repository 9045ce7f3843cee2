// From finished runs to tables, effects and figures.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "harness/report/plot.h"

namespace ballast {

class Store;

enum class ReportFormat { kMarkdown, kLatex, kCsv, kHtml };

struct ReportOptions {
  std::vector<std::filesystem::path> runs;
  std::vector<std::string> only;
  std::optional<ReportFormat> format;          ///< By default, each output's extension says.
  std::vector<std::filesystem::path> outputs;  ///< Empty: print.
  bool effects = false;                        ///< CSV holds the effects in place of the rows.
  std::filesystem::path figures;               ///< A folder, if they are wanted as files.
  PlotFormat figure_format = PlotFormat::kSvg;
  std::filesystem::path
      records;  ///< A folder for a small copy of the run, from which the report can be rebuilt.
};
int report_command(const ReportOptions& options);

/// Writes report.md and report.tex into the run's folder. Reads only its records and results.
void write_reports(const Store& store);

}  // namespace ballast
