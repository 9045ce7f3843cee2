#include <fmt/format.h>

#include "formats/atomic_file.h"
#include "formats/error.h"
#include "harness/commands/opened.h"
#include "harness/experiment/document.h"
#include "harness/run/display.h"
#include "harness/tune/tuner.h"

namespace ballast {
namespace {

/// What all rows say alike stands once, at the top.
Document document_of(const std::vector<RowSettings>& rows) {
  Document document{.shared = rows[0].typed};
  for (const auto& row : rows) {
    std::erase_if(document.shared, [&](const auto& entry) {
      return entry.first == "scale" || !row.typed.contains(entry.first) ||
             row.typed.at(entry.first).values != entry.second.values;
    });
  }
  for (const auto& row : rows) {
    SettingMap& own = document.rows.emplace_back(row.name, row.typed).settings;
    std::erase_if(own, [&](const auto& entry) { return document.shared.contains(entry.first); });
  }
  return document;
}

void tune(Job& job, Opened& opened, const TuneOptions& options) {
  const auto rows = opened.guided_rows([](Tuned tuned) { return tuned != Tuned::kFixed; });
  if (rows.empty()) throw InputError("no row has a scale to tune: each is unguided, fixed, or cannot be run");
  const auto path = options.output.empty() ? opened.store.root() / "tuned.yaml" : options.output;
  if (std::filesystem::weakly_canonical(path) == std::filesystem::weakly_canonical(opened.experiment.path))
    throw InputError("{} is the experiment itself; name another file with -o", path.string());
  tune_rows(job, opened.runner, opened.store, rows, options.run.resume);
  if (!job.world.leads()) return;

  std::vector<RowSettings> kept;
  for (const auto& row : opened.experiment.rows) {
    const bool lacks_inputs = !row.not_run.empty() && !row.typed.contains("not_run");
    if (lacks_inputs) job.say(fmt::format("note: {} is left out, since {}", row.name, row.not_run));
    if (!lacks_inputs) kept.push_back(row);
  }
  write_file(path, to_yaml(document_of(kept)));
  Json records = Json::array();
  std::vector<std::vector<std::string>> lines{{"row", "scale", "k", "samples drawn", "in a whole grid", ""}};
  for (const auto* row : rows) {
    const Json& found = row->captions.at("tuning");
    const GradientRule& rule = row->process.rule;
    records.emplace_back(Json{{"name", row->name}}).update(found);
    lines.push_back({row->name, fmt::format("{}", rule.scale),
                     rule.suppression > 0 ? fmt::format("{}", rule.suppression) : "-",
                     to_text(found.at("samples")), to_text(found.at("grid_samples")),
                     row->tuned == Tuned::kNo       ? "misses the constraints"
                     : row->tuned == Tuned::kOnEdge ? "on the edge of its search"
                                                    : ""});
  }
  job.output =
      options.run.json ? to_text({{"rows", records}, {"experiment", path}}, 2) + "\n" : format_columns(lines);
  job.say(fmt::format("The tuned experiment is {}, and the trials are in {}", path.string(),
                      opened.store.tuning().root().string()));
}

}  // namespace

int tune_command(const TuneOptions& options) {
  return with_opened(options.run, [&](Job& job, Opened& opened) { tune(job, opened, options); });
}

}  // namespace ballast
