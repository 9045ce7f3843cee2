#include "harness/report/figures.h"
#include "harness/report/provenance.h"
#include "harness/report/tables.h"
#include "harness/report/wording.h"

namespace ballast::report {
namespace {

constexpr size_t kMostSeries = 10, kMostLines = 40;

Rows having(Rows rows, const std::string& metric) {
  std::erase_if(rows, [&](const Row* row) { return !row->metrics.contains(metric); });
  return rows;
}

/// A row keeps its colour and mark from figure to figure.
class Looks {
 public:
  explicit Looks(const Rows& rows) {
    std::string unused;
    for (const Row* row : choose_rows(rows, kMostSeries, unused)) (*this)(*row);
  }
  int operator()(const Row& row) { return looks_.emplace(row.series, looks_.size()).first->second; }

 private:
  std::map<std::string, int> looks_;
};

/// A mark and an interval for each row, one under another.
Plot by_row(const Rows& rows, const std::string& metric) {
  Plot plot{.title = directed_heading(metric),
            .y = {.reversed = true},
            .series = {{.style = PlotSeries::Style::kMarks}}};
  for (const Row* row : having(rows, metric)) {
    const Interval& figure = row->metrics.at(metric);
    plot.series[0].points.push_back({.x = figure.value,
                                     .y = static_cast<double>(plot.y.categories.size()),
                                     .left = figure.low,
                                     .right = figure.high});
    plot.y.categories.push_back(row->name);
  }
  return plot;
}

std::vector<std::string> plotted_metrics(const Rows& rows) {
  auto metrics = main_metrics(rows);
  std::erase_if(metrics,
                [&](const auto& metric) { return metric == kCostMetric || having(rows, metric).empty(); });
  return metrics;
}

Figure metrics_figure(const Rows& rows) {
  Figure figure{
      "metrics", "Metrics by row",
      "With 95% intervals. Rows share their noise, so two whose intervals overlap may still differ."};
  const Rows shown = choose_rows(rows, kMostLines, figure.caption);
  if (shown.size() < 2) return figure;
  for (const auto& metric : plotted_metrics(shown)) figure.panels.push_back(by_row(shown, metric));
  return figure;
}

Figure scale_figure(Rows rows, Looks& look) {
  Figure figure{"scale", "Metrics against scale",
                "With 95% intervals. A line joins rows that differ only in the scale."};
  std::erase_if(rows, [](const Row* row) { return std::isnan(row->scale); });
  if (rows.empty()) return figure;
  auto ladders = group_by(rows, [](const Row* row) { return std::pair(row->settings, row->trials[0].seed); });
  const bool has_lines = ladders.size() < rows.size();
  if (!has_lines)
    figure.caption =
        "With 95% intervals. Each row has one scale; a list of scales in the experiment would make it a "
        "curve.";
  figure.caption += " Marks at one scale are set slightly apart.";
  if (ladders.size() > kMostSeries) {
    figure.caption += fmt::format(" The {} longest of {} are shown.", kMostSeries, ladders.size());
    std::ranges::stable_sort(ladders, std::greater{}, &Rows::size);
    ladders.resize(kMostSeries);
  }
  const bool positive = std::ranges::all_of(rows, [](const Row* row) { return row->scale > 0; });
  for (const auto& metric : plotted_metrics(rows)) {
    Plot plot{directed_heading(metric), {.label = "guidance scale", .logarithmic = positive}};
    for (Rows& ladder : ladders) {
      PlotSeries series{ladder[0]->series,
                        {},
                        has_lines ? PlotSeries::Style::kMarkedLine : PlotSeries::Style::kMarks,
                        look(*ladder[0])};
      for (const Row* row : having(ladder, metric)) {
        const Interval& value = row->metrics.at(metric);
        series.points.push_back({row->scale, value.value, value.low, value.high});
      }
      std::ranges::sort(series.points, {}, &PlotPoint::x);
      plot.series.push_back(series);
    }
    figure.panels.push_back(plot);
  }
  return figure;
}

Figure tradeoff_figure(const Rows& rows, Looks& look) {
  Figure figure{"precision-recall", "Precision against recall",
                "Fidelity against diversity, with 95% intervals. Up and to the right is better."};
  Plot plot{"", {"recall ↑"}, {"precision ↑"}};
  for (const Row* row :
       choose_rows(having(having(rows, "precision"), "recall"), kMostSeries, figure.caption)) {
    const Interval &x = row->metrics.at("recall"), &y = row->metrics.at("precision");
    plot.series.push_back({row->name,
                           {{x.value, y.value, y.low, y.high, x.low, x.high}},
                           PlotSeries::Style::kMarks,
                           look(*row)});
  }
  if (!plot.series.empty()) figure.panels = {plot};
  return figure;
}

Figure count_figure(const Rows& rows, Looks& look, Remarks& left_out) {
  Figure figure{"fid-samples", "FID against sample count",
                "FID of each row's first samples, at its first seed, with 95% intervals. It is biased "
                "upwards at few samples, so a curve that still falls has not reached its limit."};
  Plot plot{"", {.label = "samples", .logarithmic = true}, {.label = "FID ↓", .logarithmic = true}};
  for (const Row* row : choose_rows(having(rows, "fid"), kMostSeries, figure.caption)) try {
      plot.series.push_back({row->name, fid_by_samples(*row), PlotSeries::Style::kMarkedLine, look(*row)});
    } catch (const std::runtime_error& error) {
      left_out.add(fmt::format("FID against sample count is left out, since {}", error.what()), row->name);
    }
  if (!plot.series.empty()) figure.panels = {plot};
  return figure;
}

Figure cost_figure(const Rows& rows) {
  const std::string metric(kCostMetric);
  const auto devices = distinct_facts(rows, "sampled.device");
  Figure figure{"cost", "Cost",
                "The time by the clock that one rank took for a sample" +
                    (devices.empty() ? "" : ", on " + listed(devices)) + "."};
  if (devices.size() > 1) figure.caption += " Rows from different devices are not comparable.";
  const Rows shown = choose_rows(having(rows, metric), kMostLines, figure.caption);
  if (shown.empty()) return figure;
  figure.panels = {by_row(shown, metric)};
  figure.panels[0].x.rules = {0};
  for (size_t at = 0; const Row* row : shown)
    figure.panels[0].y.categories[at++] += ": " + figure_text(metric, row->metrics.at(metric).value);
  return figure;
}

}  // namespace

Rows choose_rows(const Rows& comparable, size_t most, std::string& caption) {
  Rows chosen;
  std::ranges::transform(searches_of(comparable), std::back_inserter(chosen), &Search::best);
  if (chosen.size() < comparable.size()) caption += " A sweep is shown at its best scale.";
  if (chosen.size() > most) {
    caption += fmt::format(" The first {} of {} rows are shown; --only chooses others.", most, chosen.size());
    chosen.resize(most);
  }
  return chosen;
}

void name_basis(Figure& figure, const Row& row, size_t sets) {
  if (sets > 1)
    figure.title += fmt::format(" ({} samples, {}, {}, {})", row.samples, row.basis.reference,
                                row.basis.extractor, row.basis.protocol);
}

Section charts_section(const Rows& rows) {
  Section section{"Figures"};
  Remarks left_out;
  const auto sets = comparable_sets(rows);
  for (const Rows& set : sets) {
    Looks looks(set);
    for (Figure figure : {metrics_figure(set), scale_figure(set, looks), tradeoff_figure(set, looks),
                          count_figure(set, looks, left_out), cost_figure(set)}) {
      name_basis(figure, *set[0], sets.size());
      if (!figure.panels.empty()) section.figures.push_back(std::move(figure));
    }
  }
  left_out.append_to(section.remarks);
  return section;
}

}  // namespace ballast::report
