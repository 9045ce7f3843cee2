// Numbers and lists as a report writes them.
#pragma once

#include <fmt/format.h>

#include <string>
#include <vector>

#include "harness/common/metric_facts.h"
#include "harness/report/document.h"
#include "harness/report/rows.h"

namespace ballast::report {

inline std::string heading_of(const std::string& metric) { return std::string(facts_of(metric).heading); }

/// With an arrow that points the better way.
inline std::string directed_heading(const std::string& metric) {
  return heading_of(metric) + (facts_of(metric).lower_is_better ? " ↓" : " ↑");
}

inline std::string figure_text(const std::string& metric, double value, bool with_sign = false) {
  int decimals = facts_of(metric).decimals;
  // Costs run from a thousandth of a second to minutes.
  if (metric == kCostMetric && value != 0)
    decimals = std::max(2, 2 - static_cast<int>(std::floor(std::log10(std::abs(value)))));
  return with_sign ? fmt::format("{:+.{}f}", value, decimals) : fmt::format("{:.{}f}", value, decimals);
}

inline Cell figure_cell(const std::string& metric, const Interval& figure, bool with_sign = false) {
  const auto text = [&](double value) { return figure_text(metric, value, with_sign); };
  return {text(figure.value),
          figure.bounded() ? fmt::format("[{}, {}]", text(figure.low), text(figure.high)) : ""};
}

inline Cell faint_cell(const std::string& text) { return {.text = text, .tone = Cell::Tone::kFaint}; }

/// "a, b and c". A long list ends with a count.
inline std::string listed(std::vector<std::string> items) {
  constexpr size_t kMost = 12;
  if (const size_t count = items.size(); count > kMost) {
    items.resize(kMost - 2);
    items.push_back(fmt::format("{} more", count - items.size()));
  }
  std::string text;
  for (size_t at = 0; at < items.size(); ++at)
    text += (at == 0 ? "" : at + 1 == items.size() ? " and " : ", ") + items[at];
  return text;
}

inline std::string counted(size_t count, const std::string& noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

/// A note that starts with fid or sfid gets that metric's own spelling.
inline std::string capitalised(std::string text) {
  const std::string word = text.substr(0, text.find(' '));
  if (word.ends_with("fid")) return text.replace(0, word.size(), heading_of(word));
  if (!text.empty()) text[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(text[0])));
  return text;
}

inline std::string sentence(const std::string& text) { return text.ends_with('.') ? text : text + "."; }

/// Texts in order of first appearance, each with the names that it was said of.
class Remarks {
 public:
  void add(const std::string& text, const std::string& name) {
    const auto found = std::ranges::find(entries_, text, &Entry::first);
    add_once((found == entries_.end() ? entries_.emplace_back(text, 0) : *found).second, name);
  }

  /// The names are left out of what holds for all `count` of them.
  void append_to(std::vector<std::string>& notes, size_t count = 0) const {
    for (const auto& [text, names] : entries_)
      notes.push_back(sentence(names.size() == count ? capitalised(text) : listed(names) + ": " + text));
  }

 private:
  using Entry = std::pair<std::string, std::vector<std::string>>;
  std::vector<Entry> entries_;
};

}  // namespace ballast::report
