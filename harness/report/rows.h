// The rows of some runs, with their seeds pooled, and the differences between them.
#pragma once

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "harness/report/plot.h"

namespace ballast::report {

/// The chance of any false finding in a family of comparisons.
inline constexpr double kRisk = 0.05;

struct Interval {
  double value = kAbsent, low = kAbsent, high = kAbsent;
  [[nodiscard]] bool bounded() const { return std::isfinite(low) && std::isfinite(high); }
};

/// A JSON object's leaves as text, by dotted key.
using Facts = std::map<std::string, std::string>;

struct Stored;

/// One record of a run: a row at one seed.
struct Trial {
  std::string name, seed;
  Facts provenance;
  std::shared_ptr<const Stored> stored;
};

/// Where a row stands in a paper's table.
struct Placement {
  std::string title, caption, row, column;
  std::vector<std::string> metrics;
  bool transposed = false;
  bool operator==(const Placement&) const = default;
};

/// What a row's figures rest on. Rows are compared only where `key` is equal.
struct Basis {
  std::string key, description, extractor, reference, protocol;
};

struct Row {
  std::string name;    ///< Unique in a report.
  std::string series;  ///< The name without a swept scale.
  std::string run;
  std::string state, reason;  ///< "done", "not run", "failed" or "unfinished"; and why.
  std::string doubt;          ///< Why its scale allows no verdict, if it does not.
  int64_t samples = 0;
  Basis basis;
  Placement place;
  Facts settings;  ///< Without the seed and the scale.
  double scale = kAbsent;
  bool swept = false;     ///< Over its scale.
  bool searched = false;  ///< Tuning chose its scale.
  std::map<std::string, Interval> metrics;
  std::map<std::string, double> published;
  std::vector<std::string> notes;
  std::vector<Trial> trials;  ///< At least one, each with another seed.

  [[nodiscard]] bool done() const { return state == "done"; }
};

using Rows = std::vector<const Row*>;

/// `only` names rows or swept methods, and orders them; empty, it takes all.
std::vector<Row> read_rows(const std::vector<std::filesystem::path>& runs,
                           const std::vector<std::string>& only = {});

/// The mean of independent estimates of one quantity, whose intervals have that confidence.
Interval pool(const std::vector<Interval>& seeds, double confidence);

/// Whether the rows have the same seeds, and each sample's influence on the metric.
bool can_pair(const Rows& rows, const std::string& metric);

/// The mean of `a` minus that of `b`: sample by sample if they can be paired, and otherwise, for one row on
/// each side, from the two intervals.
Interval difference(const Rows& a, const Rows& b, const std::string& metric, double confidence);

/// The main metrics that any of the rows has, measured or published, in the order of a table's columns.
std::vector<std::string> main_metrics(const Rows& rows);

/// Of rows that have the metric; null if none has.
const Row* best_of(const Rows& rows, const std::string& metric);

/// Each scale's row of one sweep, or a row alone.
struct Search {
  Rows tried;
  const Row* best = nullptr;  ///< By the first main metric.
};
std::vector<Search> searches_of(const Rows& comparable);

/// In order of first appearance.
template <class Item, class Key>
std::vector<std::vector<Item>> group_by(const std::vector<Item>& items, const Key& key_of) {
  std::map<std::decay_t<std::invoke_result_t<Key, Item>>, size_t> positions;
  std::vector<std::vector<Item>> groups;
  for (const Item& item : items) {
    const auto [entry, is_new] = positions.emplace(std::invoke(key_of, item), groups.size());
    if (is_new) groups.emplace_back();
    groups[entry->second].push_back(item);
  }
  return groups;
}

/// The rows that are done, in sets whose figures can be compared.
std::vector<Rows> comparable_sets(const Rows& rows);

template <class Item>
void add_once(std::vector<Item>& items, const std::type_identity_t<Item>& item) {
  if (std::ranges::find(items, item) == items.end()) items.push_back(item);
}

}  // namespace ballast::report
