// Effects as words, tables and figures.
#include "harness/report/effects.h"
#include "harness/report/wording.h"

namespace ballast::report {
namespace {

constexpr size_t kMostPlotted = 40;

std::string verdict_in_words(const Effect& effect, const std::vector<std::string>& metrics) {
  if (!effect.doubt.empty()) return "no verdict, since " + effect.doubt + ".";
  std::map<std::string, std::vector<std::string>> by_verdict;
  for (const auto& metric : metrics) by_verdict[effect.verdict(metric)].push_back(heading_of(metric));
  const std::string better = listed(by_verdict["better"]), worse = listed(by_verdict["worse"]);
  if (better.empty()) return worse.empty() ? "no difference shown." : "worsens " + worse + ".";
  return "improves " + better + (worse.empty() ? "" : ", but worsens " + worse) + ".";
}

std::string label_of(const Effect& effect) {
  if (effect.is_mean()) return "mean of " + counted(effect.with.size(), "pair");
  return effect.without[0]->name + " → " + effect.with[0]->name + (effect.paired ? "" : " (not paired)");
}

/// What one part does, over all of its pairs.
std::string finding(const std::vector<Effect>& effects, const std::vector<std::string>& metrics) {
  std::vector<Effect> judged;
  std::ranges::copy_if(effects, std::back_inserter(judged),
                       [](const Effect& effect) { return effect.doubt.empty(); });
  if (judged.empty()) return ": " + verdict_in_words(effects[0], metrics);
  const Effect& last = judged.back();
  std::vector<std::string> tallies, disputed;
  for (const auto& metric : metrics) {
    std::map<std::string, size_t> counts;
    for (const Effect& effect : judged) counts[effect.verdict(metric)] += effect.is_mean() ? 0 : 1;
    if (counts["better"] > 0 && counts["worse"] > 0) disputed.push_back(heading_of(metric));
    for (const char* verdict : {"better", "worse"}) {
      if (counts[verdict] > 0)
        tallies.push_back(fmt::format("{} is {} in {}", heading_of(metric), verdict, counts[verdict]));
    }
  }
  if (judged.size() > 1 && !last.is_mean())
    return fmt::format(" ({} pairs): {}.", judged.size(),
                       tallies.empty() ? "no difference shown" : listed(tallies));
  return fmt::format(" ({}): {}{}", label_of(last), verdict_in_words(last, metrics),
                     disputed.empty() ? "" : " The pairs disagree on " + listed(disputed) + ".");
}

Line line_of(const Effect& effect, const std::vector<std::string>& metrics) {
  Line line{{{label_of(effect)}}};
  for (const auto& metric : metrics) {
    Cell& cell = line.cells.emplace_back(figure_cell(metric, effect.changes.at(metric), true));
    const std::string verdict = effect.verdict(metric);
    cell.bold = verdict == "better" || verdict == "worse";
    if (cell.bold) cell.tone = verdict == "better" ? Cell::Tone::kBetter : Cell::Tone::kWorse;
    if (!effect.doubt.empty()) cell.tone = Cell::Tone::kFaint;
  }
  line.cells.push_back({capitalised(verdict_in_words(effect, metrics))});
  return line;
}

Table table_of(const Ablation& ablation, const std::string& title, size_t comparisons) {
  const Row& first = *ablation.effects[0].with[0];
  Table table{.title = title, .columns = {{"without → with", "", true}}};
  for (const auto& metric : ablation.metrics) table.columns.push_back({directed_heading(metric)});
  table.columns.push_back({"verdict", "", true});
  for (const auto& effects : group_by(ablation.effects, &Effect::part)) {
    const std::string heading = capitalised(effects[0].part);
    table.findings.push_back(heading + finding(effects, ablation.metrics));
    table.lines.push_back({{{heading}}, Line::Kind::kHeading});
    for (const Effect& effect : effects) table.lines.push_back(line_of(effect, ablation.metrics));
  }
  table.notes.push_back(fmt::format("{} samples against {}; extractor {}, protocol {}.", first.samples,
                                    first.basis.reference, first.basis.extractor, first.basis.protocol));
  table.notes.push_back(
      fmt::format("The intervals allow for {}: all of them hold together with {:g}% confidence. Bold: a "
                  "difference is shown.",
                  counted(comparisons, "comparison"), 100 * (1 - kRisk)));
  if (std::ranges::any_of(ablation.effects, [](const Effect& effect) { return effect.choices > 1; })) {
    table.notes.push_back(
        "Of a swept row, the scale with the best " + heading_of(ablation.metrics[0]) +
        " is compared. Every pair of scales that could have been picked counts as a comparison.");
  }
  if (!std::ranges::all_of(ablation.effects, &Effect::paired))
    table.notes.emplace_back(
        "Rows that lack some of each other's seeds, or a result file, are not paired, and their intervals "
        "are wider.");
  return table;
}

Figure figure_of(const Ablation& ablation, const std::string& title) {
  Figure figure{"effects", title.empty() ? "Effects" : title + ", plotted",
                "The table's changes and intervals, for the pairs that have a verdict. An interval that "
                "crosses the dashed line shows no difference."};
  std::vector<Effect> shown = ablation.effects;
  std::erase_if(shown, [](const Effect& effect) { return !effect.doubt.empty(); });
  if (shown.empty() || shown.size() > kMostPlotted) return figure;
  for (const auto& metric : ablation.metrics) {
    Plot& plot = figure.panels.emplace_back(
        Plot{directed_heading(metric), {.label = "change", .rules = {0}}, {.reversed = true}});
    for (const auto& effects : group_by(shown, &Effect::part)) {
      const auto look = std::ranges::find(kParts, effects[0].part, &Part::name) - kParts.begin();
      PlotSeries series{effects[0].part, {}, PlotSeries::Style::kMarks, static_cast<int>(look)};
      for (const Effect& effect : effects) {
        const Interval& change = effect.changes.at(metric);
        series.points.push_back({.x = change.value,
                                 .y = static_cast<double>(plot.y.categories.size()),
                                 .left = change.low,
                                 .right = change.high});
        plot.y.categories.push_back(effect.is_mean() ? label_of(effect)
                                                     : "added to " + effect.without[0]->name);
      }
      plot.series.push_back(series);
    }
  }
  return figure;
}

}  // namespace

Section effects_section(const Ablations& ablations) {
  Section section{"Effects"};
  if (ablations.all.empty()) {
    section.remarks.emplace_back(
        "No two finished rows differ in one moment or in suppression alone, so there is no effect to "
        "measure.");
    return section;
  }
  section.remarks.emplace_back(
      "What each part changes when it is added, with each row at its own scale and on the same noise. Where "
      "no difference is shown, there may still be one within the interval.");
  for (const Ablation& ablation : ablations.all) {
    const Row& base = *ablation.effects[0].without[0];
    const std::string title =
        ablations.all.size() == 1
            ? ""
            : "Effects " + (base.place.column.empty() ? "around " + base.name : "on " + base.place.column);
    section.tables.push_back(table_of(ablation, title, ablations.comparisons));
    if (Figure figure = figure_of(ablation, title); !figure.panels.empty())
      section.figures.push_back(std::move(figure));
  }
  return section;
}

}  // namespace ballast::report
