#include "harness/gate/findings.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "harness/common/escape.h"
#include "harness/common/metric_facts.h"
#include "harness/common/protocol.h"
#include "harness/run/display.h"
#include "harness/run/job.h"

namespace ballast {
namespace {

using Lines = std::vector<std::string>;

std::string word_for(Verdict verdict) {
  constexpr std::array kWords{"identical", "better",     "within tolerance",
                              "undecided", "regression", "different"};
  return kWords.at(static_cast<size_t>(verdict));
}

/// For a row or the whole.
std::string outcome_for(Verdict verdict) {
  return verdict < Verdict::kUndecided ? "pass" : word_for(verdict);
}

std::string format_figure(const std::string& metric, double value) {
  return std::isnan(value) ? "-" : fmt::format("{:.{}f}", value, facts_of(metric).decimals);
}

std::string describe_verdict(const Change& change) {
  const std::string word = word_for(change.verdict);
  if (!change.gated) return "not gated: " + word;
  if (change.samples_needed > 0) return fmt::format("{}: try {} samples", word, change.samples_needed);
  return change.reason.empty() ? word : word + ": " + change.reason;
}

const Lines kHeadings{"metric", "baseline", "run", "change", "tolerance", "verdict"};

Lines cells_of(const Change& change) {
  const auto& metric = change.metric;
  return {std::string(facts_of(metric).heading),   format_figure(metric, change.baseline),
          format_figure(metric, change.run),       format_difference(metric, change.difference),
          format_figure(metric, change.tolerance), describe_verdict(change)};
}

std::string describe_drift(const Drift& drift) {
  if (drift.identical == drift.images) return fmt::format("The first {} images are identical", drift.images);
  return fmt::format(
      "{} of the first {} images are identical; the drift is {:.3g} grey levels RMS, against {:.0f} between "
      "unrelated images",
      drift.identical, drift.images, drift.rms, drift.unrelated_rms);
}

/// What a reader should know before the row's figures.
Lines remarks_on(const RowComparison& row) {
  if (!row.problem.empty()) return {"Not compared: " + row.problem};
  Lines remarks{describe_protocol(row.record)};
  if (!row.changed_settings.empty())
    remarks.push_back(fmt::format("Changed: {}", fmt::join(row.changed_settings, ", ")));
  remarks.push_back(row.drift    ? "Paired, with the same seed. " + describe_drift(*row.drift)
                    : row.paired ? "Paired by position; the images cannot be compared"
                                 : "Not paired: the seeds are not the same");
  if (const int64_t redone = row.record.value("redone", int64_t{0}); redone > 0)
    remarks.push_back(fmt::format("{} samples overflowed, and were made in float32", redone));
  return remarks;
}

/// Such as "raw (FID, recall); filter".
std::string list_rows(const Comparison& comparison, Verdict verdict) {
  Lines rows;
  for (const auto& row : comparison.rows) {
    if (row.verdict() != verdict) continue;
    Lines causes;
    if (!row.problem.empty()) causes.push_back(row.problem);
    if (!row.flaw.empty()) causes.push_back(row.flaw);
    for (const auto& change : row.changes) {
      if (change.gated && change.verdict == verdict) causes.emplace_back(facts_of(change.metric).heading);
    }
    rows.push_back(fmt::format("{} ({})", row.name, fmt::join(causes, ", ")));
  }
  return fmt::format("{}", fmt::join(rows, "; "));
}

std::string conclusion_of(const Comparison& comparison) {
  if (comparison.rows.empty()) return "Undecided: the baseline has no row to compare.";
  const Verdict verdict = comparison.verdict();
  if (verdict >= Verdict::kRegression) {
    return fmt::format("{}, allowing for {} comparison{}: {}.",
                       comparison.both_ways ? "Different" : "Regression", comparison.comparisons,
                       comparison.comparisons == 1 ? "" : "s", list_rows(comparison, verdict));
  }
  if (verdict == Verdict::kUndecided) return fmt::format("Undecided: {}.", list_rows(comparison, verdict));
  if (verdict == Verdict::kIdentical) return "Pass: the samples are the same.";
  return fmt::format("Pass: the intervals rule out a change {} past the tolerances.",
                     comparison.both_ways ? "either way" : "for the worse");
}

std::string markdown_line(Lines cells, bool stressed) {
  for (auto& cell : cells) cell = stressed ? "**" + escape_markdown(cell) + "**" : escape_markdown(cell);
  return fmt::format("| {} |\n", fmt::join(cells, " | "));
}

/// JUnit's cases, and the counts that it wants in front of them.
struct Cases {
  std::string xml;
  int tests = 0, failures = 0, errors = 0, skipped = 0;

  void add(const std::string& row, const std::string& name, Verdict verdict, bool gated,
           const std::string& message) {
    const auto [element, count] = !gated                            ? std::pair("skipped", &skipped)
                                  : verdict == Verdict::kRegression ? std::pair("failure", &failures)
                                  : verdict == Verdict::kUndecided  ? std::pair("error", &errors)
                                                                    : std::pair<const char*, int*>();
    ++tests;
    if (count != nullptr) ++*count;
    xml += fmt::format("    <testcase classname=\"{}\" name=\"{}\">\n      {}\n    </testcase>\n",
                       escape_html(row), escape_html(name),
                       count != nullptr ? fmt::format("<{} message=\"{}\"/>", element, escape_html(message))
                                        : fmt::format("<system-out>{}</system-out>", escape_html(message)));
  }

  [[nodiscard]] std::string suite(const std::string& name, const Lines& remarks) const {
    return fmt::format(
        "  <testsuite name=\"{}\" tests=\"{}\" failures=\"{}\" errors=\"{}\" skipped=\"{}\">\n{}"
        "    <system-out>{}</system-out>\n  </testsuite>\n",
        escape_html(name), tests, failures, errors, skipped, xml,
        escape_html(fmt::format("{}", fmt::join(remarks, ". "))));
  }
};

std::string junit_suite(const RowComparison& row) {
  Cases cases;
  if (!row.problem.empty())
    cases.add(row.name, "row", Verdict::kUndecided, true, "undecided: " + row.problem);
  for (const auto& change : row.changes) {
    const Lines cells = cells_of(change);
    cases.add(row.name, change.metric, change.verdict, change.gated,
              fmt::format("{}; from {} to {}, a change of {} with a tolerance of {}", cells[5], cells[1],
                          cells[2], cells[3], cells[4]));
  }
  return cases.suite(row.name, remarks_on(row));
}

Json json_of(const Change& change) {
  Json json{{"baseline", change.baseline},
            {"run", change.run},
            {"difference", change.difference.value},
            {"low", change.difference.low},
            {"high", change.difference.high},
            {"corrected_low", change.corrected.low},
            {"corrected_high", change.corrected.high},
            {"tolerance", change.tolerance},
            {"gated", change.gated},
            {"verdict", word_for(change.verdict)}};
  if (!change.reason.empty()) json["reason"] = change.reason;
  if (change.samples_needed > 0) json["samples_needed"] = change.samples_needed;
  return json;
}

Json json_of(const RowComparison& row) {
  Json json{{"name", row.name}, {"verdict", outcome_for(row.verdict())}, {"metrics", Json::object()}};
  for (const auto& change : row.changes) json["metrics"][change.metric] = json_of(change);
  if (!row.flaw.empty()) json["reason"] = row.flaw;
  if (!row.problem.empty()) {
    json["reason"] = row.problem;
    return json;
  }
  json.update(protocol_of(row.record));
  json.update({{"paired", row.paired}, {"changed_settings", row.changed_settings}, {"drift", nullptr}});
  if (const auto& drift = row.drift) {
    json["drift"] = {{"images", drift->images},
                     {"identical", drift->identical},
                     {"rms", drift->rms},
                     {"unrelated_rms", drift->unrelated_rms}};
  }
  return json;
}

}  // namespace

std::string format_difference(const std::string& metric, const Difference& difference) {
  const auto figure = [&](double value) { return fmt::format("{:+.{}f}", value, facts_of(metric).decimals); };
  if (std::isnan(difference.value)) return "-";
  return figure(difference.value) +
         (std::isnan(difference.low)
              ? ""
              : fmt::format(" [{}, {}]", figure(difference.low), figure(difference.high)));
}

std::string findings_as_text(const Comparison& comparison) {
  std::string text;
  for (const auto& row : comparison.rows) {
    text += fmt::format("{}: {}\n", plain_line(row.name), outcome_for(row.verdict()));
    for (const auto& remark : remarks_on(row)) text += plain_line(remark) + "\n";
    std::vector<Lines> table{kHeadings};
    std::ranges::transform(row.changes, std::back_inserter(table), cells_of);
    text += row.changes.empty() ? "\n" : "\n" + format_columns(table) + "\n";
  }
  for (const auto& note : comparison.notes) text += "note: " + plain_line(note) + "\n";
  return text + plain_line(conclusion_of(comparison)) + "\n";
}

std::string findings_as_markdown(const Comparison& comparison) {
  std::string text = fmt::format("## Sample quality: {}\n\n{}\n", outcome_for(comparison.verdict()),
                                 escape_markdown(conclusion_of(comparison)));
  for (const auto& note : comparison.notes) text += "\nNote: " + escape_markdown(note) + ".\n";
  for (const auto& row : comparison.rows) {
    text += fmt::format("\n### {}: {}\n\n", escape_markdown(row.name), outcome_for(row.verdict()));
    for (const auto& remark : remarks_on(row)) text += "- " + escape_markdown(remark) + "\n";
    if (!row.changes.empty()) text += "\n" + markdown_line(kHeadings, false) + "|---|--:|--:|--:|--:|---|\n";
    for (const auto& change : row.changes)
      text += markdown_line(cells_of(change), change.gated && change.verdict == Verdict::kRegression);
  }
  return text;
}

std::string findings_as_junit(const Comparison& comparison) {
  std::string suites;
  for (const auto& row : comparison.rows) suites += junit_suite(row);
  if (suites.empty()) suites = junit_suite({"baseline", {}, "it has no row to compare"});
  return "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"ballast compare\">\n" + suites +
         "</testsuites>\n";
}

Json findings_as_json(const Comparison& comparison) {
  Json json{{"verdict", outcome_for(comparison.verdict())},
            {"comparisons", comparison.comparisons},
            {"alpha", comparison.alpha},
            {"notes", comparison.notes},
            {"rows", Json::array()}};
  for (const auto& row : comparison.rows) json["rows"].push_back(json_of(row));
  return json;
}

int exit_status(const Comparison& comparison) {
  const Verdict verdict = comparison.verdict();
  return verdict >= Verdict::kRegression ? kRegression : verdict == Verdict::kUndecided ? kUndecided : kDone;
}

}  // namespace ballast
