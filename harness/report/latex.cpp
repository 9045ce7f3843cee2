#include <fmt/ranges.h>

#include <algorithm>

#include "harness/common/escape.h"
#include "harness/report/document.h"

namespace ballast::report {
namespace {

/// LaTeX disarms \@nodocument at \begin{document}, which tells a paper from a file compiled alone.
constexpr std::string_view kOpening =
    R"(% Compile this alone, or \input it into a paper that loads booktabs, graphicx and T1 fonts.
\expandafter\ifx\csname @nodocument\endcsname\relax
  \newcommand{\ballastend}{}
\else
  \documentclass{article}
  \usepackage[T1]{fontenc}
  \IfFileExists{lmodern.sty}{\usepackage{lmodern}}{}
  \usepackage[margin=2cm]{geometry}
  \usepackage{booktabs,graphicx}
  \expandafter\long\expandafter\def\csname @makecaption\endcsname#1#2{#2\par}
  \newcommand{\ballastend}{\end{document}}
  \begin{document}
\fi
)";

constexpr size_t kLinesToAPage = 40, kMostColumnsWithIntervalsBeside = 5;

std::string latex_cell(const Cell& cell, const Column& column, Line::Kind kind) {
  std::string text = escape_latex(cell.text);
  if (!column.prose && text.starts_with('-')) text.replace(0, 1, "$-$");
  if (cell.bold) return "\\textbf{" + text + "}";
  return kind == Line::Kind::kAside && !text.empty() ? "{\\footnotesize\\itshape " + text + "}" : text;
}

std::string latex_interval(const Cell& cell) {
  std::string text;
  for (const char letter : cell.interval) text += letter == '-' ? "$-$" : std::string(1, letter);
  return text.empty() ? text : "{\\scriptsize " + text + "}";
}

std::string latex_line(const std::vector<std::string>& cells) {
  return fmt::format("{} \\\\\n", fmt::join(cells, " & "));
}

std::string head_of(const Table& table) {
  std::string kinds, rules;
  std::vector<std::string> groups, headings;
  for (const Column& column : table.columns) {
    kinds += !column.prose ? "c" : kinds.empty() ? "l" : "p{3.8cm}";
    headings.push_back(escape_latex(column.heading));
  }
  for (size_t first = 1; const auto& [group, span] : column_groups(table)) {
    groups.push_back(fmt::format("\\multicolumn{{{}}}{{c}}{{{}}}", span, escape_latex(group)));
    if (!group.empty()) rules += fmt::format("\\cmidrule(lr){{{}-{}}}", first, first + span - 1);
    first += span;
  }
  return "\\begin{tabular}{" + kinds + "}\n\\toprule\n" +
         (groups.empty() ? "" : latex_line(groups) + rules + "\n") + latex_line(headings) + "\\midrule\n";
}

/// The body, in pieces that each fit a page.
std::vector<std::string> bodies_of(const Table& table) {
  const bool stacked = table.columns.size() > kMostColumnsWithIntervalsBeside;
  const bool spaced = stacked || std::ranges::count(table.lines, Line::Kind::kAside, &Line::kind) > 0;
  std::vector<std::string> bodies(1);
  size_t height = 0;
  bool after_heading = false;
  for (const Line& line : table.lines) {
    if (height >= kLinesToAPage && line.kind != Line::Kind::kAside && !after_heading)
      bodies.emplace_back(), height = 0;
    std::string& body = bodies.back();
    after_heading = line.kind == Line::Kind::kHeading;
    if (after_heading) {
      body += fmt::format("{}\\multicolumn{{{}}}{{l}}{{\\emph{{{}}}}} \\\\\n",
                          body.empty() ? "" : "\\addlinespace\n", table.columns.size(),
                          escape_latex(line.cells[0].text));
      ++height;
      continue;
    }
    std::vector<std::string> cells;
    size_t tallest = 1;
    for (const Cell& cell : line.cells) {
      const Column& column = table.columns[cells.size()];
      const std::string text = latex_cell(cell, column, line.kind), interval = latex_interval(cell);
      if (column.prose && !cells.empty()) {
        cells.push_back("\\raggedright\\let\\\\\\tabularnewline\\footnotesize " + text);
        tallest = std::max(tallest, cell.text.size() / 40 + 1);
      } else if (stacked && !interval.empty()) {
        cells.push_back(fmt::format("\\begin{{tabular}}[t]{{@{{}}c@{{}}}}{}\\\\[-3pt]{}\\end{{tabular}}",
                                    text, interval));
        tallest = std::max<size_t>(tallest, 2);
      } else {
        cells.push_back(interval.empty() ? text : fmt::format("{} {}", text, interval));
      }
    }
    if (line.kind == Line::Kind::kPlain && spaced && !body.empty()) body += "\\addlinespace[2pt]\n";
    body += latex_line(cells);
    height += tallest;
  }
  return bodies;
}

std::string joined(const std::vector<std::string>& sentences) {
  return escape_latex(fmt::format("{}", fmt::join(sentences, " ")));
}

std::string latex_table(const Table& table, const Section& section) {
  const auto bodies = bodies_of(table);
  const std::string title = escape_latex(table.title.empty() ? section.title : table.title);
  std::vector<std::string> caption = table.findings, notes = table.notes;
  if (!table.caption.empty()) caption.insert(caption.begin(), table.caption);
  if (&table == &section.tables.front())
    notes.insert(notes.end(), section.remarks.begin(), section.remarks.end());
  std::string text;
  for (const std::string& body : bodies) {
    const bool first = &body == &bodies.front(), last = &body == &bodies.back();
    text += fmt::format(
        "\n\\begin{{table}}[!htbp]\n\\centering\n\\caption{{\\textbf{{{}.}} {}}}\n\\smallskip\n"
        "\\resizebox{{\\ifdim\\width>\\linewidth\\linewidth\\else\\width\\fi}}{{!}}{{%\n{}{}"
        "\\bottomrule\n\\end{{tabular}}}}\n",
        title, first ? joined(caption) : "Continued.", head_of(table), body);
    if (last)
      text += "\\par\\smallskip\n\\parbox{\\linewidth}{\\footnotesize\\raggedright " + joined(notes) + "}\n";
    text += bodies.size() > 1 ? "\\end{table}\n\\clearpage\n" : "\\end{table}\n";
  }
  return text;
}

}  // namespace

std::string to_latex(const Document& document) {
  std::string text =
      fmt::format("% {}. {}\n{}", escape_latex(document.title), joined(document.remarks), kOpening);
  for (const Section& section : document.sections) {
    for (const Table& table : section.tables) text += latex_table(table, section);
  }
  return text + "\n\\ballastend\\let\\ballastend\\undefined\n";
}

}  // namespace ballast::report
