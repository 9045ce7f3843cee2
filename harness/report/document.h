// A report's contents, whatever its format. All text in them is plain; the writers escape it.
#pragma once

#include <string>
#include <vector>

#include "harness/report/plot.h"

namespace ballast::report {

struct Cell {
  enum class Tone { kPlain, kFaint, kBetter, kWorse };
  std::string text;
  std::string interval;  ///< Numbers in brackets.
  bool bold = false;
  Tone tone = Tone::kPlain;
};

struct Line {
  /// An aside belongs to the line above it. A heading has one cell.
  enum class Kind { kPlain, kAside, kHeading };
  std::vector<Cell> cells;
  Kind kind = Kind::kPlain;
};

struct Column {
  std::string heading;
  std::string group;  ///< Neighbours of one group share a heading above their own.
  bool prose = false;
};

struct Table {
  std::string title, caption;
  std::vector<std::string> findings;  ///< Sentences to read before the table.
  std::vector<Column> columns;
  std::vector<Line> lines;
  std::vector<std::string> notes;
};

/// Panels, or else a sheet of pictures.
struct Figure {
  enum class Showing { kOpen, kFolded, kFileOnly };
  std::string name;  ///< For its file.
  std::string title, caption;
  std::vector<Plot> panels;
  Sheet sheet;
  Showing showing = Showing::kOpen;
};

struct Section {
  std::string title;
  std::vector<std::string> remarks;
  std::vector<Table> tables;
  std::vector<Figure> figures;
  bool folded = false;  ///< Its tables are for looking things up.
};

struct Document {
  std::string title;
  std::vector<std::string> remarks;
  std::vector<Section> sections;
};

/// These two leave the figures out.
std::string to_markdown(const Document& document);
/// Compiles alone, and can also be `\input` into a paper.
std::string to_latex(const Document& document);
/// One file that needs no other, and runs no script.
std::string to_html(const Document& document);

/// Each run of neighbours with the same group, and its length. Empty if no column has a group.
inline std::vector<std::pair<std::string, size_t>> column_groups(const Table& table) {
  std::vector<std::pair<std::string, size_t>> groups;
  for (const Column& column : table.columns) {
    if (groups.empty() || groups.back().first != column.group) groups.emplace_back(column.group, 0);
    ++groups.back().second;
  }
  if (groups.size() == 1) groups.clear();
  return groups;
}

}  // namespace ballast::report
