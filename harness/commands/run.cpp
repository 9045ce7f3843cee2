#include <fmt/ranges.h>

#include "harness/commands/opened.h"
#include "harness/report/report.h"
#include "harness/run/display.h"

namespace ballast {
namespace {

void run(Job& job, Opened& opened, const RunOptions& options) {
  const Store& store = opened.store;
  opened.tune_first();
  opened.runner.complete(opened.runnable(), store, options.resume);
  if (!job.world.leads()) return;

  const auto stored = records_by_name(store);
  Json records = Json::array();
  std::vector<std::string> failures;
  for (const auto& row : opened.experiment.rows) {
    const Json& record = records.emplace_back(stored.at(Json::parse(to_text(row.name))));
    if (record.contains("error"))
      failures.push_back(fmt::format("row {} failed: {}", row.name, record.value("error", "")));
  }
  job.output = options.json ? to_text({{"rows", records}}, 2) + "\n" : format_tables(records);
  write_reports(store);
  job.say(fmt::format("The run is in {}, with its tables in report.md and pictures in {}",
                      store.root().string(), store.grid("x").parent_path().string()));
  if (!failures.empty()) throw std::runtime_error(fmt::format("{}", fmt::join(failures, "\n")));
}

}  // namespace

int run_command(const RunOptions& options) {
  return with_opened(options, [&](Job& job, Opened& opened) { run(job, opened, options); });
}

}  // namespace ballast
