#include "harness/report/tables.h"

#include "harness/report/provenance.h"
#include "harness/report/wording.h"

namespace ballast::report {
namespace {

/// A group of columns, whose finished rows share one basis.
struct Block {
  std::string heading;
  std::vector<std::string> metrics;
  std::map<size_t, const Row*> by_line;
  const Row* first_done = nullptr;

  [[nodiscard]] Rows rows() const {
    Rows all;
    for (const auto& [line, row] : by_line) all.push_back(row);
    return all;
  }
};

struct Layout {
  Rows rows;
  std::vector<std::string> labels;
  std::vector<Block> blocks;
};

/// Splits the rows of one title into as many tables as a group of columns has bases.
std::vector<Rows> split_by_basis(const Rows& rows) {
  std::map<std::string, Rows> firsts;  // Of each basis, by group of columns.
  const auto position = [&](const Row* row) -> size_t {
    const Rows& seen = firsts[row->place.column];
    const auto found = std::ranges::find_if(seen, [&](const Row* first) {
      return row->done() ? first->basis.key == row->basis.key : first->samples == row->samples;
    });
    return found == seen.end() && !row->done() ? 0 : found - seen.begin();
  };
  for (const Row* row : rows) {
    if (Rows& seen = firsts[row->place.column]; row->done() && position(row) == seen.size())
      seen.push_back(row);
  }
  return group_by(rows, position);
}

Layout lay_out(const Rows& rows) {
  Layout layout{rows};
  std::map<std::pair<std::string, std::string>, int> claims;
  for (const Row* row : rows) ++claims[{row->place.row, row->place.column}];
  std::map<const Row*, size_t> lines;
  const auto label_of = [&](const Row* row) {
    const Placement& place = row->place;
    // The second part keeps a row off the line of a label that is spelt like its name.
    if (place.row.empty()) return std::pair(row->name, false);
    return std::pair(claims[{place.row, place.column}] > 1 ? place.row + " (" + row->name + ")" : place.row,
                     true);
  };
  for (const Rows& line : group_by(rows, label_of)) {
    for (const Row* row : line) lines[row] = layout.labels.size();
    layout.labels.push_back(label_of(line[0]).first);
  }
  for (const Rows& members : group_by(rows, [](const Row* row) { return row->place.column; })) {
    Block block{members[0]->place.column};
    for (const Row* row : members) {
      block.by_line[lines[row]] = row;
      if (row->done() && !block.first_done) block.first_done = row;
      for (const auto& metric : row->place.metrics) add_once(block.metrics, metric);
    }
    if (block.metrics.empty()) block.metrics = main_metrics(members);
    if (block.metrics.empty()) block.metrics = {"fid"};
    layout.blocks.push_back(block);
  }
  return layout;
}

/// The best row, and those that are not shown to be worse. Figures without intervals are not ranked.
Rows leaders(Rows rows, const std::string& metric) {
  std::erase_if(rows, [&](const Row* row) {
    return !row->metrics.contains(metric) || !row->metrics.at(metric).bounded();
  });
  if (rows.size() < 2) return {};
  const Row* best = best_of(rows, metric);
  const double confidence = 1 - kRisk / static_cast<double>(rows.size() - 1);
  std::erase_if(rows, [&](const Row* row) {
    const Interval change = difference({row}, {best}, metric, confidence);
    return facts_of(metric).lower_is_better ? change.low > 0 : change.high < 0;
  });
  return rows;
}

Cell measured_cell(const Row* row, const std::string& metric, bool bold) {
  if (row && !row->done()) return faint_cell(row->state);
  if (!row || !row->metrics.contains(metric)) return faint_cell("–");
  Cell cell = figure_cell(metric, row->metrics.at(metric));
  cell.bold = bold;
  return cell;
}

Cell published_cell(const Row* row, const std::string& metric) {
  if (!row || !row->published.contains(metric)) return {};
  const double published = row->published.at(metric);
  // Papers give two decimals, and more zeros would claim a precision that they lack.
  std::string text = fmt::format("{:.2f}", published);
  if (std::stod(text) != published) text = fmt::format("{}", published);
  if (row->metrics.contains(metric))
    text += " (" + figure_text(metric, row->metrics.at(metric).value - published, true) + ")";
  return faint_cell(text);
}

void add_lines(Table& table, const std::string& label, const std::vector<std::pair<Cell, Cell>>& figures) {
  Line measured{{{label}}}, published{{faint_cell("published")}, Line::Kind::kAside};
  for (const auto& [own, papers] : figures) {
    measured.cells.push_back(own);
    published.cells.push_back(papers);
    if (papers.text.ends_with(')')) published.cells[0].text = "published (gap)";
  }
  table.lines.push_back(measured);
  if (std::ranges::any_of(figures, [](const auto& pair) { return !pair.second.text.empty(); }))
    table.lines.push_back(published);
}

void add_reading_notes(Table& table, const Layout& layout) {
  bool bold = false, gaps = false, unlike_papers = false;
  for (const Line& line : table.lines) bold = bold || std::ranges::any_of(line.cells, &Cell::bold);
  Remarks bases;
  bool costs = false;
  for (const Block& block : layout.blocks) {
    if (block.first_done) bases.add(block.first_done->basis.description, block.heading);
    costs = costs || std::ranges::count(block.metrics, kCostMetric) > 0;
  }
  bases.append_to(table.notes, layout.blocks.size());
  if (const auto devices = distinct_facts(layout.rows, "sampled.device"); costs && !devices.empty())
    table.notes.push_back("Seconds are those of one rank, on " + listed(devices) + ".");
  for (const Row* row : layout.rows) {
    if (!row->done() || row->published.empty()) continue;
    gaps = true;
    unlike_papers = unlike_papers || (row->published.contains("fid") &&
                                      (row->samples != 50'000 || row->basis.extractor != "inception"));
  }
  if (bold) table.notes.emplace_back("Bold: the best, and whatever cannot be told from it.");
  if (gaps) table.notes.emplace_back("The gap is the measured figure minus the published one.");
  if (unlike_papers) {
    table.notes.emplace_back(
        "Papers score 50,000 samples with Inception. These rows were scored otherwise, so their gaps are no "
        "test of the published figures.");
  }
}

void add_row_notes(Table& table, const Layout& layout) {
  Remarks undone, of_done, doubts;
  for (const Block& block : layout.blocks) {
    for (const auto& [line, row] : block.by_line) {
      const std::string name =
          layout.labels[line] + (layout.blocks.size() > 1 ? " (" + block.heading + ")" : "");
      if (!row->done()) {
        undone.add(row->state + (row->reason.empty() ? "" : ": " + row->reason), name);
        continue;
      }
      if (!row->doubt.empty()) doubts.add("the scale " + row->doubt + " (§)", name);
      if (row->trials.size() > 1)
        of_done.add(fmt::format("each figure is the mean of {} seeds", row->trials.size()), name);
      for (const auto& note : row->notes) of_done.add(note, name);
    }
  }
  const size_t done = std::ranges::count_if(layout.rows, &Row::done);
  doubts.append_to(table.notes);
  of_done.append_to(table.notes, done);
  undone.append_to(table.notes);
}

Table make_table(const Layout& layout, Results& results) {
  Table table{layout.rows[0]->place.title};
  bool transposed = false;
  for (const Row* row : layout.rows) {
    if (table.caption.empty()) table.caption = row->place.caption;
    transposed = transposed || row->place.transposed;
  }
  std::vector<Column> measures;
  std::vector<std::vector<std::pair<Cell, Cell>>> by_measure, by_label(layout.labels.size());
  for (const Block& block : layout.blocks) {
    for (const auto& metric : block.metrics) {
      for (const Row* row : leaders(block.rows(), metric)) results.bold.emplace(row, metric);
      measures.push_back({directed_heading(metric), block.heading});
      by_measure.emplace_back();
      for (size_t line = 0; line < layout.labels.size(); ++line) {
        const Row* row = block.by_line.contains(line) ? block.by_line.at(line) : nullptr;
        Cell cell = measured_cell(row, metric, results.bold.contains({row, metric}));
        if (row && row->done() && !row->doubt.empty() && row->metrics.contains(metric)) cell.text += " §";
        by_label[line].emplace_back(cell, published_cell(row, metric));
        by_measure.back().push_back(by_label[line].back());
      }
    }
  }
  table.columns = {{.heading = transposed ? "metric" : "row", .prose = true}};
  if (transposed) {
    for (const auto& label : layout.labels) table.columns.push_back({label});
    for (size_t at = 0; const Column& measure : measures)
      add_lines(table, (measure.group.empty() ? "" : measure.group + ": ") + measure.heading,
                by_measure[at++]);
  } else {
    table.columns.insert(table.columns.end(), measures.begin(), measures.end());
    for (size_t at = 0; const auto& label : layout.labels) add_lines(table, label, by_label[at++]);
  }
  add_reading_notes(table, layout);
  add_row_notes(table, layout);
  return table;
}

}  // namespace

Results tabulate(const Rows& rows) {
  Results results{{"Results"}};
  if (comparable_sets(rows).size() > 1) {
    results.section.remarks.emplace_back(
        "These rows differ in sample count, reference, extractor, protocol or judge, as each table's notes "
        "say. Such figures are not comparable, so they never share a column, an effect or a plot.");
  }
  if (rows.empty()) results.section.remarks.emplace_back("There are no rows.");
  for (const Rows& titled : group_by(rows, [](const Row* row) { return row->place.title; })) {
    const auto parts = split_by_basis(titled);
    for (size_t at = 0; const Rows& part : parts) {
      Table& table = results.section.tables.emplace_back(make_table(lay_out(part), results));
      if (parts.size() > 1)
        table.title +=
            fmt::format("{} {} of {}", table.title.empty() ? "Part" : ", part", ++at, parts.size());
    }
  }
  for (Table& table : results.section.tables) {
    if (table.title.empty() && results.section.tables.size() > 1) table.title = "Other rows";
  }
  return results;
}

}  // namespace ballast::report
