#include "harness/program/command_line.h"
#include "harness/report/report.h"

namespace ballast {

void add_report_commands(CommandLine& line) {
  auto [command, options] =
      line.add<ReportOptions>("report", "Write the tables, effects and figures of runs; seeds are pooled",
                              "runs/fashion -o report.html", report_command);
  command.add_option("runs", options.runs, "The runs' folders")->required();
  add_choice(command, "--format", options.format,
             {{"md", ReportFormat::kMarkdown},
              {"latex", ReportFormat::kLatex},
              {"csv", ReportFormat::kCsv},
              {"html", ReportFormat::kHtml}},
             "Default: as the file's extension says, or md");
  command.add_option("-o,--output", options.outputs, "A file to write instead of printing; may be repeated")
      ->allow_extra_args(false);
  command
      .add_option("--only", options.only, "These rows alone, in this order, with commas between")

      ->allow_extra_args(false);
  command.add_flag("--effects", options.effects, "As CSV, write the effects instead of the rows");
  CLI::Option* figures =
      command.add_option("--figures", options.figures, "Write each figure into this folder");
  add_choice(command, "--figure-format", options.figure_format,
             {{"svg", PlotFormat::kSvg}, {"pdf", PlotFormat::kPdf}}, "Default: svg");
  command.get_option("--figure-format")->needs(figures);
  command.add_option("--records", options.records,
                     "Copy what rebuilds the report into this folder, small enough to commit");
}

}  // namespace ballast
