#include <fmt/ranges.h>

#include <algorithm>

#include "formats/error.h"
#include "formats/posix_file.h"
#include "harness/gate/baseline_file.h"
#include "harness/gate/commands.h"
#include "harness/gate/findings.h"
#include "harness/run/display.h"
#include "harness/run/job.h"
#include "harness/store/store.h"

namespace ballast {
namespace {

namespace fs = std::filesystem;

/// RUN:ROW on one side chooses that row on both. On both sides, it sets two rows against each other.
void match_named_rows(Side& baseline, Side& run) {
  if (baseline.one_row_named && run.one_row_named) {
    baseline.rows[0].record["name"] = run.rows[0].name();
  } else if (baseline.one_row_named || run.one_row_named) {
    const std::string name = (run.one_row_named ? run : baseline).rows[0].name();
    std::erase_if((run.one_row_named ? baseline : run).rows,
                  [&](const Snapshot& row) { return row.name() != name; });
  }
}

void require_other_file(const fs::path& output, const CompareOptions& options) {
  for (const auto& input :
       {options.baseline, options.run, options.baseline / "run.json", options.run / "run.json"}) {
    if (std::error_code absent; fs::equivalent(output, input, absent))
      throw InputError("{} is being compared, and cannot also take the findings", output.string());
  }
}

/// In place and not by renaming, since a CI system may hand over a pipe or a file that it holds open.
void write_findings(const fs::path& path, const std::string& text) {
  fs::create_directories(fs::absolute(path).parent_path());
  PosixFile(path, O_WRONLY | O_CREAT | O_TRUNC).write(text);
}

}  // namespace

int compare_command(const CompareOptions& options) {
  const Rule rule(options.rule);
  for (const auto& output : {options.junit, options.markdown}) require_other_file(output, options);
  Side baseline = read_side(options.baseline), run = read_side(options.run);
  match_named_rows(baseline, run);
  keep_chosen_rows({&baseline, &run}, options.only);

  const Comparison comparison = compare(baseline.rows, run.rows, rule);
  print(options.json ? to_text(findings_as_json(comparison), 2) + "\n" : findings_as_text(comparison));
  if (!options.junit.empty()) write_findings(options.junit, findings_as_junit(comparison));
  if (!options.markdown.empty()) write_findings(options.markdown, findings_as_markdown(comparison));
  return exit_status(comparison);
}

int accept_command(const CompareOptions& options) {
  const auto& path = options.baseline;
  if (fs::is_directory(path) || Store::find_row(path))
    throw InputError("--accept writes a baseline file, but {} is a folder or a run; name a file",
                     path.string());
  // Reading it first keeps a mistyped path from replacing some other file.
  auto rows = fs::exists(path) ? read_baseline(path) : std::vector<Snapshot>();
  const Side run = read_side(options.run);
  const auto accepted = finished_rows(run, options.only);

  std::vector<std::string> names, dropped;
  for (const auto& row : accepted) {
    names.push_back(row.name());
    const auto old = std::ranges::find(rows, row.name(), &Snapshot::name);
    (old == rows.end() ? rows.emplace_back() : *old) = row;
  }
  if (options.only.empty() && !run.one_row_named) {
    for (const auto& row : rows) {
      if (std::ranges::count(names, row.name()) == 0) dropped.push_back(row.name());
    }
    rows = accepted;
  }
  write_baseline(path, rows);
  std::string text = fmt::format("Accepted into {}: {}\n", path.string(), fmt::join(names, ", "));
  if (!dropped.empty()) text += fmt::format("No longer in it: {}\n", fmt::join(dropped, ", "));
  print(options.json ? to_text({{"accepted", names}, {"dropped", dropped}}, 2) + "\n" : text);
  return kDone;
}

}  // namespace ballast
