#include "harness/report/provenance.h"

#include "harness/report/wording.h"

namespace ballast::report {
namespace {

/// One table of the facts that are the same in all entries, and one of the others.
void add_fact_tables(Section& section, const std::string& subject,
                     const std::vector<std::pair<std::string, Facts>>& entries) {
  std::map<std::string, std::vector<std::string>> values;
  for (const auto& [name, facts] : entries) {
    for (const auto& [key, value] : facts) values[key].push_back(value);
  }
  Table shared{.title = subject + " of all rows", .columns = {{"key", "", true}, {"value", "", true}}};
  Table own{.title = subject + " of each row", .columns = {{"row", "", true}}};
  for (const auto& [name, facts] : entries) own.lines.push_back({{{name}}});
  for (const auto& [key, all] : values) {
    if (std::ranges::count(all, all[0]) == std::ssize(entries)) {
      shared.lines.push_back({{{key}, {all[0]}}});
      continue;
    }
    own.columns.push_back({key});
    for (size_t at = 0; const auto& [name, facts] : entries)
      own.lines[at++].cells.push_back(facts.contains(key) ? Cell{facts.at(key)} : faint_cell("–"));
  }
  if (!shared.lines.empty()) section.tables.push_back(shared);
  if (own.columns.size() > 1) section.tables.push_back(own);
}

}  // namespace

Section provenance_section(const Rows& rows) {
  std::vector<std::pair<std::string, Facts>> settings, provenance;
  for (const Row* row : rows) {
    if (!row->done()) continue;
    for (const Trial& trial : row->trials) {
      const std::string name = row->name + (row->trials.size() > 1 ? ", seed " + trial.seed : "");
      provenance.emplace_back(name, trial.provenance);
      if (row->settings.empty()) continue;
      Facts& facts = settings.emplace_back(name, row->settings).second;
      facts["seed"] = trial.seed;
      if (std::isfinite(row->scale)) facts["scale"] = fmt::format("{}", row->scale);
    }
  }
  Section section{.title = "Provenance", .folded = true};
  add_fact_tables(section, "Settings and weights", settings);
  add_fact_tables(section, "Code, libraries and hardware", provenance);
  return section;
}

std::vector<std::string> distinct_facts(const Rows& rows, const std::string& key) {
  std::vector<std::string> values;
  for (const Row* row : rows) {
    for (const Trial& trial : row->trials) {
      if (trial.provenance.contains(key)) add_once(values, trial.provenance.at(key));
    }
  }
  return values;
}

}  // namespace ballast::report
