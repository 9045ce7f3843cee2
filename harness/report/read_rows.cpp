// From the records of runs to a report's rows.
#include <fmt/ranges.h>

#include <set>

#include "formats/error.h"
#include "harness/common/metric_facts.h"
#include "harness/common/protocol.h"
#include "harness/experiment/only.h"
#include "harness/report/stored.h"

namespace ballast::report {
namespace {

namespace fs = std::filesystem;

std::string text_of(const Json& value) {
  return value.is_string() ? value.get<std::string>() : to_text(value);
}

void add_facts(Facts& facts, const std::string& key, const Json& value) {
  if (value.is_object()) {
    for (const auto& [name, part] : value.items())
      add_facts(facts, key.empty() ? name : fmt::format("{}.{}", key, name), part);
  } else if (!value.is_null()) {
    facts[key] = text_of(value);
  }
}

Json part_of(const Json& record, const char* key) { return record.value(key, Json::object()); }

double number_at(const Json& object, const char* key) {
  return object.contains(key) && object.at(key).is_number() ? object.at(key).get<double>() : kAbsent;
}

/// A swept row's name without one of its axes.
std::string without_axis(std::string name, const Json& record, const std::string& axis) {
  const Json axes = part_of(part_of(record, "sweep"), "axes");
  if (!axes.contains(axis)) return name;
  const std::string part = "/" + axis + "=" + text_of(axes.at(axis));
  const size_t at = name.rfind(part);
  return at == name.npos ? name : name.erase(at, part.size());
}

Facts provenance_of(const Json& record) {
  Facts facts;
  for (const char* key : {"id", "samples", "batch", "extractor", "extractor_sha256", "reference_sha256",
                          "reference_images", "protocol", "source_sha256"})
    add_facts(facts, key, record.value(key, Json()));
  if (record.contains("device_seconds"))
    facts["device_seconds"] = fmt::format("{:.1f}", number_at(record, "device_seconds"));
  add_facts(facts, "scored", part_of(record, "provenance"));
  std::map<std::string, std::vector<std::string>> origins;
  for (const Json& origin : record.value("sampled_by", Json::array())) {
    Facts own;
    add_facts(own, "sampled", origin);
    for (const auto& [key, value] : own) add_once(origins[key], value);
  }
  for (const auto& [key, values] : origins) facts[key] = fmt::format("{}", fmt::join(values, "; "));
  return facts;
}

void read_scores(Row& row, Stored& stored) {
  const Json& record = stored.record;
  row.basis = {protocol_key(record), describe_protocol(record), record.at("extractor"),
               fs::path(record.at("reference").get<std::string>()).filename(), record.at("protocol")};
  for (const auto& [metric, figures] : record.at("metrics").items()) {
    const Interval interval{number_at(figures, "value"), number_at(figures, "low"),
                            number_at(figures, "high")};
    if (std::isfinite(interval.value)) row.metrics[metric] = interval;
  }
  if (const double seconds = number_at(record, "device_seconds"); seconds > 0 && row.samples > 0)
    row.metrics[std::string(kCostMetric)] = {seconds / static_cast<double>(row.samples)};
  try {
    for (Estimate& estimate : stored.store.read_result(record)) {
      if (!facts_of(estimate.metric).main && std::ranges::count(row.place.metrics, estimate.metric) == 0)
        estimate.influence.reset();
      stored.estimates[estimate.metric] = estimate;
    }
  } catch (const std::exception&) {
    row.notes.emplace_back("the result file is missing or damaged, so differences are not paired");
  }
}

Row read_row(const Store& store, const Json& record) {
  Row row{.name = record.at("name"), .run = store.root().string(), .samples = record.at("samples")};
  row.state = record.contains("not_run")   ? "not run"
              : record.contains("error")   ? "failed"
              : record.contains("metrics") ? "done"
                                           : "unfinished";
  row.reason = record.value("not_run", record.value("error", ""));
  row.notes = record.value("notes", std::vector<std::string>());
  row.searched = record.contains("tuning");
  if (!record.value("tuned", true)) row.doubt = "is not tuned";
  if (part_of(record, "tuning").value("on_edge", false)) row.doubt = "lay on the edge of its search";

  const Json table = part_of(record, "table"), published = part_of(record, "published");
  row.place = {table.value("title", ""),
               table.value("caption", ""),
               table.value("row", ""),
               table.value("column", ""),
               table.value("metrics", std::vector<std::string>()),
               table.value("transposed", false)};
  for (const auto& [metric, value] : published.items()) row.published[metric] = value;

  add_facts(row.settings, "", comparable_settings(record));
  const std::string seed = row.settings["seed"];
  row.settings.erase("seed");
  row.settings.erase("scale");
  row.scale = number_at(part_of(record, "settings"), "scale");
  row.series = without_axis(row.name, record, "scale");
  row.swept = row.series != row.name;

  auto stored = std::make_shared<Stored>(Stored{store, record});
  if (row.done()) read_scores(row, *stored);
  row.trials = {{row.name, seed, provenance_of(record), std::move(stored)}};
  return row;
}

std::string pooled_name(const Row& row) {
  return without_axis(row.trials[0].name, row.trials[0].stored->record, "seed");
}

/// A seed that comes twice is no new evidence, so it stays a row of its own.
bool is_another_seed(const std::vector<Row>& seeds, const Row& row) {
  const Row& first = seeds[0];
  const bool same_scale = first.scale == row.scale || (std::isnan(first.scale) && std::isnan(row.scale));
  return first.done() && row.done() && same_scale && first.basis.key == row.basis.key &&
         first.settings == row.settings && first.place == row.place &&
         std::ranges::none_of(seeds,
                              [&](const Row& seen) { return seen.trials[0].seed == row.trials[0].seed; });
}

Row pool_seeds(std::vector<Row> seeds) {
  if (seeds.size() == 1) return seeds[0];
  std::ranges::sort(seeds, {},
                    [](const Row& row) { return std::pair(row.trials[0].seed.size(), row.trials[0].seed); });
  Row pooled = seeds[0];
  pooled.name = pooled_name(pooled);
  pooled.series = without_axis(pooled.series, pooled.trials[0].stored->record, "seed");
  pooled.trials.clear();
  pooled.metrics.clear();
  std::map<std::string, std::vector<Interval>> figures;
  std::set<std::string> codes;
  std::vector<std::string> runs;
  for (Row& seed : seeds) {
    codes.insert(seed.trials[0].provenance["sampled.sampling_code"]);
    add_once(runs, seed.run);
    pooled.trials.push_back(seed.trials[0]);
    if (pooled.doubt.empty()) pooled.doubt = seed.doubt;
    for (const auto& note : seed.notes) add_once(pooled.notes, note);
    for (const auto& [metric, interval] : seed.metrics) figures[metric].push_back(interval);
  }
  for (const auto& [metric, intervals] : figures) {
    if (intervals.size() == seeds.size()) pooled.metrics[metric] = pool(intervals, 1 - kRisk);
  }
  pooled.run = fmt::format("{}", fmt::join(runs, " + "));
  if (codes.size() > 1) pooled.notes.emplace_back("the seeds were sampled by different code");
  return pooled;
}

void keep_only(std::vector<Row>& rows, const std::vector<std::string>& only) {
  const auto method_of = [](const Row& row) {
    return part_of(row.trials[0].stored->record, "sweep").value("method", row.name);
  };
  std::vector<std::string> known;
  for (const Row& row : rows) {
    add_once(known, method_of(row));
    add_once(known, row.name);
  }
  const auto chosen = names_in_only(only, known);
  const auto place = [&](const Row& row) {
    return std::min(std::ranges::find(chosen, row.name), std::ranges::find(chosen, method_of(row)));
  };
  std::erase_if(rows, [&](const Row& row) { return place(row) == chosen.end(); });
  std::ranges::stable_sort(rows, {}, place);
}

/// Samples from elsewhere have met no judge, so unless the extractor gave them an accuracy, they can stand
/// beside rows that have.
void join_judged_rows(std::vector<Row>& rows) {
  for (Row& row : rows) {
    const Json& own = row.trials[0].stored->record;
    if (!row.done() || !own.contains("source") || own.contains("measures") ||
        row.metrics.contains("accuracy"))
      continue;
    Json record = own;
    const auto alike = std::ranges::find_if(rows, [&](const Row& other) {
      record["measures"] = other.trials[0].stored->record.value("measures", Json());
      return !record["measures"].is_null() && protocol_key(record) == other.basis.key;
    });
    if (alike != rows.end()) row.basis = alike->basis;
  }
}

/// Tells apart rows of one name, and bases of one description.
void make_distinct(std::vector<Row>& rows) {
  std::set<std::string> names, clashing;
  std::map<std::string, std::set<std::string>> keys;
  for (const Row& row : rows) {
    if (!names.insert(row.name).second) clashing.insert(row.series);
    keys[row.basis.description].insert(row.basis.key);
  }
  names.clear();
  for (Row& row : rows) {
    std::string suffix = clashing.contains(row.series) ? " in " + row.run : "";
    while (!names.insert(row.name + suffix).second) suffix += "'";
    row.name += suffix;
    row.series += suffix;
    if (keys[row.basis.description].size() > 1) {
      Facts& facts = row.trials[0].provenance;
      row.basis.description += fmt::format("; SHA-256 of the reference {:.8}, of the extractor {:.8}",
                                           facts["reference_sha256"], facts["extractor_sha256"]);
    }
  }
}

}  // namespace

std::vector<Row> read_rows(const std::vector<fs::path>& runs, const std::vector<std::string>& only) {
  std::vector<Row> seeds;
  std::set<fs::path> seen;
  for (const fs::path& run : runs) try {
      const Store store = Store::open(run);
      if (!seen.insert(fs::canonical(run)).second) continue;
      for (const Json& record : store.records()) seeds.push_back(read_row(store, record));
    } catch (const Json::exception& error) {
      throw InputError("{} holds a record that Ballast did not write: {}", (run / "run.json").string(),
                       error.what());
    }
  if (!only.empty()) keep_only(seeds, only);

  std::vector<Row> rows;
  for (const auto& namesakes : group_by(seeds, pooled_name)) {
    std::vector<std::vector<Row>> pools;
    for (const Row& row : namesakes) {
      const auto home =
          std::ranges::find_if(pools, [&](const auto& pool) { return is_another_seed(pool, row); });
      (home == pools.end() ? pools.emplace_back() : *home).push_back(row);
    }
    std::ranges::transform(pools, std::back_inserter(rows), pool_seeds);
  }
  join_judged_rows(rows);
  make_distinct(rows);
  return rows;
}

}  // namespace ballast::report
