#include <fmt/ranges.h>

#include "formats/error.h"
#include "harness/commands/opened.h"
#include "harness/experiment/names.h"
#include "harness/experiment/row_settings.h"
#include "harness/gate/findings.h"
#include "harness/run/checkups.h"
#include "harness/run/display.h"
#include "harness/run/models.h"
#include "harness/run/precision.h"
#include "harness/store/series.h"

namespace ballast {
namespace {

/// One row in its own precision, and in another.
struct Twins {
  RowSettings usual, other;
};

std::vector<Twins> twins_of(const std::vector<RowSettings>& rows, const std::vector<std::string>& precisions,
                            at::Device device) {
  std::vector<Twins> all;
  for (const auto& typed : precisions) {
    const auto precision = value_of(typed, kPrecisions);
    const std::string& name = name_of(precision, kPrecisions);
    for (const auto& row : rows) {
      if (precision == at::ScalarType::Undefined || precision == precision_on(device, row)) {
        throw InputError(
            "row {} runs in {} already; name another --precision, or set the row's with precision=float32",
            row.name, name);
      }
      RowSettings other = changed_row(row, {{"precision", name}});
      other.name += "/precision=" + name;
      // It must not take the row's place in a paper's table.
      other.captions = Json::object();
      if (std::ranges::none_of(all, [&](const Twins& known) { return known.other.name == other.name; }))
        all.push_back({row, other});
    }
  }
  return all;
}

/// By the twin's name. Rows that differ only in their filter, scale or solver are measured once.
Json measure_step_errors(const std::vector<Twins>& twins, at::Device device) {
  Json errors = Json::object();
  std::map<std::string, Json> known;
  for (const auto& [usual, other] : twins) {
    const auto narrow = other.precision == at::kFloat ? usual.precision : other.precision;
    Json& own = known[probe_key(usual, narrow) +
                      to_text({usual.sampling.at("schedule"), usual.sampling.at("steps")}) +
                      usual.scoring.reference.path.string()];
    if (own.is_null()) (own = step_errors(usual, device, narrow))["precision"] = name_of(narrow, kPrecisions);
    errors[other.name] = own;
  }
  return errors;
}

std::string describe_step_errors(const Json& errors) {
  std::map<Json, std::vector<std::string>> rows_with;
  for (const auto& [row, own] : errors.items()) rows_with[own].push_back(row);
  std::string text;
  for (const auto& [own, rows] : rows_with) {
    std::vector<std::vector<std::string>> lines{{"timestep", "output", "(worst)", "gradient", "(worst)"}};
    const auto add_line = [&](const std::string& label, const Json& figures) {
      auto& line = lines.emplace_back(1, label);
      for (const char* at : {"/output/median", "/output/worst", "/gradient/median", "/gradient/worst"}) {
        const Json::json_pointer pointer(at);
        line.push_back(figures.contains(pointer) ? fmt::format("{:.1e}", figures.at(pointer).get<double>())
                                                 : "-");
      }
    };
    for (const Json& level : own.at("levels")) add_line(level.at("timestep").dump(), level);
    add_line("all", own);
    text += fmt::format("Median relative error of a step in {} against float32, for {}\n{}\n",
                        own.value("precision", ""), fmt::join(rows, ", "), format_columns(lines));
  }
  return text;
}

/// A CPU only imitates a GPU's rounding, so its samples say nothing certain about a GPU's, or the reverse.
void require_no_other_samples(const std::vector<Twins>& twins, const Store& store, at::Device device) {
  auto records = records_by_name(store);
  for (const auto& [usual, other] : twins) {
    for (const RowSettings* row : {&usual, &other}) {
      const Json& record = records[row->name];
      if (!record.contains("precision")) continue;
      for (const auto& origin : Series(store.images(record.at("id"))).origins()) {
        const std::string maker = Json::parse(origin).at("device"), precision = record.at("precision");
        if (maker.starts_with("CPU") == device.is_cpu() &&
            precision == name_of(precision_on(device, *row), kPrecisions))
          continue;
        throw InputError("{} holds row {} in {}, from a {}; name another --out", store.root().string(),
                         row->name, precision, maker);
      }
    }
  }
}

Comparison compare_twins(const std::vector<Twins>& twins, const Store& store, const Rule& rule) {
  std::map<std::string, Snapshot> stored;
  for (auto& row : read_side(store.root()).rows) stored[row.name()] = row;
  std::vector<Snapshot> baseline, run;
  for (const auto& [usual, other] : twins) {
    run.push_back(stored.at(Json::parse(to_text(other.name))));
    baseline.emplace_back(stored.at(Json::parse(to_text(usual.name)))).record["name"] = run.back().name();
  }
  Comparison comparison = compare(baseline, run, rule);
  // Such samples agree with float32 because they are float32, and hide that the precision does not serve.
  for (size_t i = 0; i < twins.size(); ++i) {
    for (const Json* record : {&baseline[i].record, &run[i].record}) {
      const int64_t redone = record->value("redone", int64_t{0}), samples = record->at("samples");
      if (100 * redone <= samples) continue;
      comparison.rows[i].flaw = fmt::format("{} of {} samples overflowed in {}, which is over 1%", redone,
                                            samples, record->value("precision", ""));
    }
  }
  return comparison;
}

void test_equivalence(Job& job, Opened& opened, const EquivalenceOptions& options, const Rule& rule) {
  // Before hours of tuning, and before anything in the run is changed.
  job.world.from_leader([&] {
    const auto untuned = twins_of(opened.runnable(), options.precisions, job.device());
    if (!options.run.resume.fresh) require_no_other_samples(untuned, opened.store, job.device());
    return "";
  });
  opened.tune_first();
  auto rows = opened.runnable();
  // With `auto`, a row could take up its twin's samples, and be compared with itself.
  for (auto& row : rows) row.precision = precision_on(job.device(), row);
  const auto twins = twins_of(rows, options.precisions, job.device());
  job.say("measuring the error of a step at every level");
  Json errors;
  job.world.from_leader([&] {
    errors = measure_step_errors(twins, job.device());
    return "";
  });
  for (const auto& pair : twins) rows.push_back(pair.other);
  opened.runner.complete(rows, opened.store, options.run.resume);
  if (!job.world.leads()) return;

  const Comparison comparison = compare_twins(twins, opened.store, rule);
  Json findings = findings_as_json(comparison);
  findings["step_errors"] = errors;
  job.output = options.run.json ? to_text(findings, 2) + "\n"
                                : describe_step_errors(errors) + findings_as_text(comparison);
  job.status = exit_status(comparison);
}

}  // namespace

int equivalence_command(EquivalenceOptions options) {
  // The size of the paper's smaller effects. A tolerance that the user gives comes later, and wins.
  options.rule.tolerances.insert(options.rule.tolerances.begin(), "2%");
  const Rule rule(options.rule);
  // Not the experiment's own run, whose reports and gates would gain the twins.
  if (options.run.out.empty())
    options.run.out = options.run.out_for(load_experiment(options.run.experiment)) += "-equivalence";
  return with_opened(options.run,
                     [&](Job& job, Opened& opened) { test_equivalence(job, opened, options, rule); });
}

}  // namespace ballast
