#include "harness/experiment/experiment.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "formats/error.h"
#include "harness/experiment/axes.h"
#include "harness/experiment/document.h"
#include "harness/experiment/only.h"
#include "harness/experiment/row_settings.h"

namespace ballast {
namespace {

/// A row that lacks an input is still read, so that its mistakes show.
std::vector<RowSettings> read_rows(const Document& document, const Document::Row& row, bool scored,
                                   size_t room) {
  SettingMap settings = document.settings_of(row);
  const auto unset = substitute_inputs(settings);
  std::vector<RowSettings> rows;
  for (auto& [name, swept, axes] : expand_axes(row.name, settings, room)) {
    Settings reader(std::move(swept));
    RowSettings& read = rows.emplace_back(read_row(name, reader, document.path.string(), scored));
    if (!axes.empty()) read.captions["sweep"] = {{"method", row.name}, {"axes", axes}};
    if (unset.empty() || !read.not_run.empty()) continue;
    const auto advice = Settings(read.typed).text("needs");
    read.not_run = fmt::format("it needs {}{}", fmt::join(std::set(unset.begin(), unset.end()), ", "),
                               advice ? ". " + *advice : "");
  }
  return rows;
}

/// An override of an input that no row has would silently change nothing.
void check_input_names(const Document& document, const std::vector<std::string>& overrides) {
  const Settings declared(document.shared);
  for (const auto& assignment : overrides) {
    const std::string key = assignment.substr(0, assignment.find('='));
    if (key.starts_with("inputs.") && !declared.has(key)) {
      throw InputError("override '{}': {} has no such input; it has [{}]", assignment, document.path.string(),
                       fmt::join(declared.children("inputs"), ", "));
    }
  }
}

}  // namespace

std::vector<const NetworkSettings*> RowSettings::networks() const {
  std::vector<const NetworkSettings*> all{&denoiser};
  if (decoder) all.push_back(&*decoder);
  if (guidance == Guidance::kNone) return all;
  for (const auto& guide : guides) {
    if (guide.network) all.push_back(&*guide.network);
  }
  if (rule) all.push_back(&rule->script);
  return all;
}

std::vector<const NetworkSettings*> RowSettings::scoring_networks() const {
  std::vector<const NetworkSettings*> all;
  if (judge) all.push_back(&*judge);
  for (const auto& guide : guides) {
    if (guide.network && guide.has_images()) all.push_back(&*guide.network);
  }
  return all;
}

std::vector<InputFile> RowSettings::inputs() const {
  std::vector<InputFile> files;
  if (!not_run.empty()) return files;
  for (const auto& kind : {networks(), scoring_networks()}) {
    for (const auto* network : kind) files.push_back(network->weights);
  }
  for (const auto& guide : guides) {
    for (const auto& [key, file] : guide.image_files()) files.push_back(file);
  }
  if (scoring.has_reference()) files.insert(files.end(), {scoring.extractor.weights, scoring.reference});
  return files;
}

std::vector<InputFile> Experiment::inputs() const {
  std::vector<InputFile> files;
  std::set<std::filesystem::path> seen;
  for (const auto& row : rows) {
    for (const auto& file : row.inputs()) {
      if (seen.insert(file.path).second) files.push_back(file);
    }
  }
  return files;
}

Experiment load_experiment(const ExperimentChoice& choice) {
  Document document = read_experiment_document(choice.name);
  check_input_names(document, choice.overrides);
  for (const auto& assignment : choice.overrides) document.apply_override(assignment);
  const std::string file = document.path.string();
  if (document.rows.empty()) {
    // A misspelt `methods` explains it best.
    if (!document.shared.empty()) read_rows(document, {"(any)"}, choice.scored, kMostRows);
    throw InputError("{}: there are no rows; list them under 'methods'", file);
  }

  std::vector<std::pair<const Document::Row*, RowSettings>> all;
  std::vector<std::string> names;
  std::set<std::string> distinct;
  for (const auto& entry : document.rows) {
    names.push_back(entry.name);
    for (auto& row : read_rows(document, entry, choice.scored, kMostRows - std::min(all.size(), kMostRows))) {
      if (!distinct.insert(row.name).second)
        throw InputError("{}: there are two rows '{}'; does a list hold a value twice?", file, row.name);
      if (row.name != entry.name) names.push_back(row.name);
      all.emplace_back(&entry, std::move(row));
    }
  }

  Experiment experiment{std::filesystem::path(choice.name).stem(), std::filesystem::absolute(document.path)};
  const auto named = names_in_only(choice.only, names);
  const std::set chosen(named.begin(), named.end());
  std::map<std::string, std::vector<std::string>> unaffected;
  for (auto& [entry, row] : all) {
    if (!chosen.contains(entry->name) && !chosen.contains(row.name)) continue;
    experiment.rows.push_back(std::move(row));
    for (const auto& assignment : choice.overrides) {
      const std::string key = assignment.substr(0, assignment.find('='));
      if (!entry->settings.contains(key)) continue;
      if (auto& kept = unaffected[key]; kept.empty() || kept.back() != entry->name)
        kept.push_back(entry->name);
    }
  }
  for (const auto& [key, kept] : unaffected) {
    experiment.notes.push_back(fmt::format(
        "these rows keep their own {0}: {1}. Change it with methods.ROW.{0}", key, fmt::join(kept, ", ")));
  }
  return experiment;
}

}  // namespace ballast
