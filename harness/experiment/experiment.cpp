#include "harness/experiment/experiment.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <sstream>

#include "formats/error.h"
#include "harness/experiment/document.h"
#include "harness/experiment/row_settings.h"

namespace ballast {
namespace {

std::set<std::string> chosen_rows(const Document& document, const std::vector<std::string>& only) {
  std::vector<std::string> names;
  names.reserve(document.rows.size());
  for (const auto& row : document.rows) names.push_back(row.name);
  if (only.empty()) return {names.begin(), names.end()};
  const auto exists = [&](const std::string& name) { return std::ranges::find(names, name) != names.end(); };
  std::set<std::string> chosen;
  for (const auto& typed : only) {
    std::istringstream parts(typed);
    for (std::string name; std::getline(parts >> std::ws, name, exists(typed) ? '\n' : ',');) {
      if (!exists(name))
        throw InputError("--only: there is no row '{}'; did you mean '{}'? The rows are {}", name,
                         nearest(name, names), fmt::join(names, ", "));
      chosen.insert(name);
    }
  }
  if (chosen.empty()) throw InputError("--only names no row; the rows are {}", fmt::join(names, ", "));
  return chosen;
}

}  // namespace

std::vector<const NetworkSettings*> RowSettings::networks() const {
  if (guidance == Guidance::kNone) return {&denoiser};
  return {&denoiser, &guide};
}

std::vector<InputFile> Experiment::inputs() const {
  std::vector<InputFile> files;
  std::set<std::filesystem::path> seen;
  const auto add = [&](const InputFile& file) {
    if (seen.insert(file.path).second) files.push_back(file);
  };
  for (const auto& row : rows) {
    for (const auto* network : row.networks()) add(network->weights);
    add(row.scoring.extractor.weights);
    add(row.scoring.reference);
  }
  return files;
}

Experiment load_experiment(const ExperimentChoice& choice) {
  Document document = read_experiment_document(choice.name);
  for (const auto& assignment : choice.overrides) document.apply_override(assignment);
  const std::string file = document.path.string();
  if (document.rows.empty()) {
    // A misspelt `methods` explains it best.
    if (!document.shared.empty()) read_row("(any)", Settings(document.shared), file);
    throw InputError("{}: there are no rows; list them under 'methods'", file);
  }

  Experiment experiment{std::filesystem::path(choice.name).stem(), std::filesystem::absolute(document.path)};
  const auto chosen = chosen_rows(document, choice.only);
  std::map<std::string, std::vector<std::string>> unaffected;
  for (const auto& row : document.rows) {
    RowSettings settings = read_row(row.name, Settings(document.settings_of(row)), file);
    if (!chosen.contains(row.name)) continue;
    experiment.rows.push_back(std::move(settings));
    for (const auto& assignment : choice.overrides) {
      const std::string key = assignment.substr(0, assignment.find('='));
      if (row.settings.contains(key)) unaffected[key].push_back(row.name);
    }
  }
  for (const auto& [key, names] : unaffected) {
    experiment.notes.push_back(fmt::format(
        "these rows keep their own {0}: {1}. Change it with methods.ROW.{0}", key, fmt::join(names, ", ")));
  }
  return experiment;
}

}  // namespace ballast
