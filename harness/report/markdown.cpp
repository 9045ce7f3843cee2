#include <algorithm>

#include "harness/common/escape.h"
#include "harness/report/document.h"

namespace ballast::report {
namespace {

std::string markdown_cell(const Cell& cell, Line::Kind kind) {
  const std::string mark = cell.bold ? "**" : kind == Line::Kind::kPlain || cell.text.empty() ? "" : "_";
  return mark + escape_markdown(cell.text) + mark + (cell.interval.empty() ? "" : " " + cell.interval);
}

std::string bullets(const std::vector<std::string>& items) {
  std::string text;
  for (const auto& item : items) text += "- " + escape_markdown(item) + "\n";
  return text.empty() ? text : "\n" + text;
}

std::string paragraphs(const std::vector<std::string>& items) {
  std::string text;
  for (const auto& item : items) text += item.empty() ? "" : "\n" + escape_markdown(item) + "\n";
  return text;
}

/// Padded, so that it reads in a terminal too.
std::string grid(const Table& table) {
  std::vector<std::vector<std::string>> lines(1);
  for (const Column& column : table.columns)
    lines[0].push_back(escape_markdown((column.group.empty() ? "" : column.group + ": ") + column.heading));
  for (const Line& line : table.lines) {
    auto& cells = lines.emplace_back();
    for (const Cell& cell : line.cells) cells.push_back(markdown_cell(cell, line.kind));
    cells.resize(table.columns.size());
  }
  std::vector<size_t> widths(table.columns.size(), 3);
  for (const auto& line : lines) {
    for (size_t at = 0; at < line.size(); ++at) widths[at] = std::max(widths[at], characters_in(line[at]));
  }
  auto& rule = *lines.emplace(lines.begin() + 1);
  for (const size_t width : widths) rule.emplace_back(width, '-');
  std::string text = "\n";
  for (const auto& line : lines) {
    for (size_t at = 0; at < line.size(); ++at)
      text += "| " + line[at] + std::string(widths[at] - characters_in(line[at]) + 1, ' ');
    text += "|\n";
  }
  return text;
}

}  // namespace

std::string to_markdown(const Document& document) {
  std::string text = "# " + escape_markdown(document.title) + "\n" + paragraphs(document.remarks);
  for (const Section& section : document.sections) {
    text += "\n## " + escape_markdown(section.title) + "\n" + paragraphs(section.remarks);
    for (const Table& table : section.tables) {
      if (!table.title.empty()) text += "\n### " + escape_markdown(table.title) + "\n";
      text += paragraphs({table.caption}) + bullets(table.findings) + grid(table) + bullets(table.notes);
    }
  }
  return text;
}

}  // namespace ballast::report
