#include "harness/report/report.h"

#include <set>

#include "formats/atomic_file.h"
#include "formats/error.h"
#include "harness/report/csv.h"
#include "harness/report/figures.h"
#include "harness/report/provenance.h"
#include "harness/report/stored.h"
#include "harness/report/wording.h"
#include "harness/run/display.h"

namespace ballast::report {
namespace {

namespace fs = std::filesystem;

/// In pixels. The page has to stay small enough to send.
constexpr int64_t kSampleSideOnPage = 128, kFrameSideOnPage = 84, kSideInFiles = 256;

Rows addresses_of(const std::vector<Row>& rows) {
  Rows all;
  std::ranges::transform(rows, std::back_inserter(all), [](const Row& row) { return &row; });
  return all;
}

std::string summary_of(const Rows& rows) {
  std::vector<std::string> states;
  for (const Rows& alike : group_by(rows, &Row::state))
    states.push_back(counted(alike.size(), "row") + " " + alike[0]->state);
  std::string text = rows.empty() ? "" : listed(states) + ".";
  if (const auto commits = distinct_facts(rows, "sampled.commit"); !commits.empty())
    text += fmt::format(" Sampled by Ballast at {}, on {}.", listed(commits),
                        listed(distinct_facts(rows, "sampled.device")));
  return text;
}

class Report {
 public:
  Report(const std::vector<fs::path>& runs, const std::vector<std::string>& only)
      : owned_(read_rows(runs, only)),
        rows_(addresses_of(owned_)),
        results_(tabulate(rows_)),
        ablations_(find_effects(rows_)) {
    std::vector<std::string> names;
    for (const fs::path& run : runs) add_once(names, fs::canonical(run).filename().string());
    document_ = {
        "Report on " + listed(names), {summary_of(rows_)}, {results_.section, effects_section(ablations_)}};
  }

  [[nodiscard]] const Rows& rows() const { return rows_; }

  [[nodiscard]] std::string text(ReportFormat format, bool effects = false) const {
    if (format == ReportFormat::kCsv)
      return effects ? effects_as_csv(ablations_) : rows_as_csv(rows_, results_);
    if (format == ReportFormat::kHtml) return to_html(illustrated(kSampleSideOnPage, kFrameSideOnPage));
    return format == ReportFormat::kLatex ? to_latex(document_) : to_markdown(document_);
  }

  /// With all that takes more than the records and results.
  [[nodiscard]] Document illustrated(int64_t sample_side, int64_t frame_side) const {
    Document document = document_;
    document.sections.insert(document.sections.end(),
                             {charts_section(rows_), samples_section(rows_, sample_side),
                              traces_section(rows_, frame_side), provenance_section(rows_)});
    return document;
  }

 private:
  const std::vector<Row> owned_;
  Rows rows_;
  Results results_;
  Ablations ablations_;
  Document document_;
};

ReportFormat format_of(const fs::path& output) {
  static const std::map<fs::path, ReportFormat> formats{
      {"", ReportFormat::kMarkdown},  {".md", ReportFormat::kMarkdown}, {".txt", ReportFormat::kMarkdown},
      {".tex", ReportFormat::kLatex}, {".csv", ReportFormat::kCsv},     {".html", ReportFormat::kHtml},
      {".htm", ReportFormat::kHtml}};
  if (formats.contains(output.extension())) return formats.at(output.extension());
  throw InputError("{} does not end in .md, .tex, .csv or .html; give --format, or --figures for SVG and PDF",
                   output.string());
}

void check_destinations(const ReportOptions& options) {
  for (const fs::path& output : options.outputs) {
    if (!output.has_filename() || (fs::exists(output) && !fs::is_regular_file(output)))
      throw InputError("-o takes a file's name, which '{}' is not; leave it out to print", output.string());
    if (output.filename() == "run.json" || output.filename() == "row.json" || output.extension() == ".h5")
      throw InputError("{} is named like a file of a run; give another name", output.string());
  }
  if (fs::exists(options.figures) && !fs::is_directory(options.figures))
    throw InputError("--figures takes a folder, and {} is a file", options.figures.string());
  if (options.records.empty()) return;
  if (options.runs.size() > 1) throw InputError("--records copies one run, not {}", options.runs.size());
  if (fs::exists(options.records) && (!fs::is_directory(options.records) || Store(options.records).exists()))
    throw InputError("{} is a run or a file already; give --records a new folder", options.records.string());
}

void write_figures(const Document& document, const fs::path& folder, PlotFormat format) {
  std::set<std::string> taken;
  for (const Section& section : document.sections) {
    for (const Figure& figure : section.figures) {
      // Names that a shell and \includegraphics take as they are.
      std::string plain = figure.name.substr(0, 120);
      std::ranges::replace_if(
          plain, [](unsigned char letter) { return !std::isalnum(letter) && letter != '_'; }, '-');
      std::string name = plain;
      for (int copy = 2; !taken.insert(name).second; ++copy) name = fmt::format("{}-{}", plain, copy);
      const fs::path path = folder / (name + (format == PlotFormat::kSvg ? ".svg" : ".pdf"));
      write_file(path, figure.panels.empty()
                           ? draw(figure.sheet, format)
                           : draw(figure.panels, format, figure.panels.size() == 4 ? 2 : 3));
      fmt::print(stderr, "{}: {}\n", path.string(), figure.title);
    }
    if (!section.tables.empty()) continue;
    for (const auto& remark : section.remarks) fmt::print(stderr, "note: {}\n", remark);
  }
}

}  // namespace
}  // namespace ballast::report

namespace ballast {

int report_command(const ReportOptions& options) {
  std::vector<ReportFormat> formats;
  std::ranges::transform(options.outputs, std::back_inserter(formats), [&](const auto& output) {
    return options.format ? *options.format : report::format_of(output);
  });
  const bool prints =
      formats.empty() && (options.format || (options.figures.empty() && options.records.empty()));
  if (prints) formats = {options.format.value_or(ReportFormat::kMarkdown)};
  if (options.effects && std::ranges::count(formats, ReportFormat::kCsv) == 0)
    throw InputError("--effects is for CSV; the other formats always hold the effects");
  report::check_destinations(options);

  const report::Report made(options.runs, options.only);
  if (prints) print(made.text(formats[0], options.effects));
  for (size_t at = 0; const auto& output : options.outputs)
    write_file(output, made.text(formats[at++], options.effects));
  if (!options.figures.empty())
    report::write_figures(made.illustrated(report::kSideInFiles, report::kSideInFiles), options.figures,
                          options.figure_format);
  if (!options.records.empty()) report::write_records(made.rows(), Store(options.records));
  return 0;
}

void write_reports(const Store& store) {
  const report::Report made({store.root()}, {});
  write_file(store.root() / "report.md", made.text(ReportFormat::kMarkdown));
  write_file(store.root() / "report.tex", made.text(ReportFormat::kLatex));
}

}  // namespace ballast
