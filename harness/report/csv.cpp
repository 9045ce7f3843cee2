#include "harness/report/csv.h"

#include <fmt/ranges.h>

#include "harness/common/escape.h"
#include "harness/report/wording.h"

namespace ballast::report {
namespace {

/// Text gets into a line only through `escape_csv`.
class CsvLine {
 public:
  CsvLine& operator<<(const std::string& text) { return add(escape_csv(text)); }
  CsvLine& operator<<(double number) { return add(std::isfinite(number) ? fmt::format("{}", number) : ""); }
  CsvLine& operator<<(const Interval& figure) { return *this << figure.value << figure.low << figure.high; }
  [[nodiscard]] std::string text() const { return fmt::format("{}\n", fmt::join(cells_, ",")); }

 private:
  CsvLine& add(std::string cell) {
    cells_.push_back(std::move(cell));
    return *this;
  }
  std::vector<std::string> cells_;
};

template <class Value>
Value found_in(const std::map<std::string, Value>& map, const std::string& key, const Value& otherwise = {}) {
  return map.contains(key) ? map.at(key) : otherwise;
}

std::string names_of(const Rows& rows) {
  std::vector<std::string> names;
  std::ranges::transform(rows, std::back_inserter(names), &Row::name);
  return fmt::format("{}", fmt::join(names, " & "));
}

}  // namespace

std::string rows_as_csv(const Rows& rows, const Results& results) {
  std::set<std::string> present, published, ranked;
  for (const Row* row : rows) {
    for (const auto& [metric, figure] : row->metrics) present.insert(metric);
    for (const auto& [metric, figure] : row->published) present.insert(metric), published.insert(metric);
  }
  for (const auto& [row, metric] : results.bold) ranked.insert(metric);
  std::vector<std::string> metrics(present.begin(), present.end());
  std::ranges::stable_sort(metrics, {}, [](const auto& metric) {
    return std::ranges::find(kMetricFacts, metric, &MetricFacts::name);
  });

  CsvLine heading;
  for (const char* name : {"name", "state", "samples", "seeds", "scale", "filter", "suppression"})
    heading << name;
  for (const auto& metric : metrics) {
    heading << metric << metric + "_low" << metric + "_high";
    if (ranked.contains(metric)) heading << metric + "_best";
    if (published.contains(metric)) heading << metric + "_published" << metric + "_gap";
  }
  for (const char* name :
       {"extractor", "reference", "reference_sha256", "protocol", "table", "label", "column", "run", "note"})
    heading << name;
  std::string text = heading.text();
  for (const Row* row : rows) {
    CsvLine line;
    line << row->name << row->state << std::to_string(row->samples)
         << std::to_string(row->done() ? row->trials.size() : 0) << row->scale
         << found_in(row->settings, "filter") << found_in(row->settings, "suppression");
    for (const auto& metric : metrics) {
      const Interval figure = found_in(row->metrics, metric);
      const double papers = found_in(row->published, metric, kAbsent);
      line << figure;
      if (ranked.contains(metric))
        line << (results.bold.contains({row, metric}) ? "yes" : figure.bounded() ? "no" : "");
      if (published.contains(metric)) line << papers << figure.value - papers;
    }
    line << row->basis.extractor << row->basis.reference
         << found_in(row->trials[0].provenance, "reference_sha256") << row->basis.protocol << row->place.title
         << row->place.row << row->place.column << row->run
         << (!row->done() || row->doubt.empty() ? row->reason : "the scale " + row->doubt);
    text += line.text();
  }
  return text;
}

std::string effects_as_csv(const Ablations& ablations) {
  std::string text =
      "part,without,with,pairs,metric,change,low,high,confidence,paired,verdict,samples,note\n";
  for (const Ablation& ablation : ablations.all) {
    for (const Effect& effect : ablation.effects) {
      for (const auto& metric : ablation.metrics) {
        CsvLine line;
        line << effect.part << names_of(effect.without) << names_of(effect.with)
             << std::to_string(effect.with.size()) << metric << effect.changes.at(metric)
             << ablations.confidence << (effect.paired ? "yes" : "no") << effect.verdict(metric)
             << std::to_string(effect.with[0]->samples) << effect.doubt;
        text += line.text();
      }
    }
  }
  return text;
}

}  // namespace ballast::report
