#include "harness/run/plan.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "cluster/stop.h"
#include "formats/error.h"
#include "harness/build_info.h"
#include "harness/experiment/names.h"
#include "harness/run/cost.h"
#include "harness/run/digests.h"
#include "harness/store/series.h"

namespace ballast {
namespace {

bool has_samples(const Store& store, const std::string& id) {
  return Series::file_count(store.images(id)) > 0;
}

/// With `precision: auto`, a row that was begun on one kind of device continues on the other.
std::vector<at::ScalarType> precisions_to_try(const RowSettings& row, const Binding& binding) {
  if (row.precision != at::ScalarType::Undefined) return {row.precision};
  return {default_precision(binding.device), binding.device.is_cuda() ? at::kFloat : at::kHalf};
}

}  // namespace

std::string extractor_key(const ExtractorSettings& extractor) {
  const auto& weights = extractor.weights.path;
  const auto configuration = weights.parent_path() / "config.json";
  const bool configured = extractor.kind == "dinov2" && std::filesystem::exists(configuration);
  return extractor.kind + "-" +
         short_hash({cached_digest(weights), configured ? cached_digest(configuration) : "",
                     kBuild.extraction_code});
}

Json describe_scoring(const ScoringSettings& scoring) {
  return {{"extractor", scoring.extractor.kind},
          {"extractor_weights", scoring.extractor.weights.path},
          {"reference", scoring.reference.path},
          {"protocol", name_of(scoring.protocol, kProtocols)}};
}

ScoringSettings scoring_of(const Json& record) {
  const std::string extractor = record.at("extractor");
  return {find_extractor(extractor, record.at("extractor_weights").get<std::string>(), ""),
          {record.at("reference").get<std::string>()},
          value_of(record.at("protocol"), kProtocols)};
}

Json identify_row(const RowSettings& row, const Store& store, const Binding& binding,
                  const ResumeOptions& options) {
  Json identity = row.sampling, files;
  for (const auto* network : row.networks()) {
    const auto& path = network->weights.path;
    files[network->section()] = {{"path", path}, {"stamp", file_stamp(path)}};
    identity[network->section()]["weights_sha256"] = cached_digest(path);
  }
  const auto id_at = [&](at::ScalarType precision) {
    identity["precision"] = name_of(precision, kPrecisions);
    return short_hash(identity);
  };
  const auto precisions = precisions_to_try(row, binding);
  const auto begun = std::ranges::find_if(
      precisions, [&](auto precision) { return !options.fresh && has_samples(store, id_at(precision)); });
  const auto precision = begun == precisions.end() ? precisions[0] : *begun;
  const std::string id = id_at(precision);
  const Json facts = begun == precisions.end() ? Json() : store.row_facts(id);

  int64_t batch = row.batch > 0 ? row.batch : default_batch(row.denoiser.config, binding, precision);
  if (!facts.is_null()) batch = facts.at("batch");
  Json record{{"name", row.name},
              {"samples", row.samples},
              {"id", id},
              {"batch", batch},
              {"precision", identity["precision"]},
              {"tuned", row.tuned}};
  record.update(describe_scoring(row.scoring));
  record.update(
      {{"activations", extractor_key(row.scoring.extractor)}, {"settings", identity}, {"weights", files}});
  return record;
}

bool made_by_other_code(const Store& store, const std::string& id) {
  if (!has_samples(store, id)) return false;
  const Json facts = store.row_facts(id);
  return facts.is_null() || std::ranges::count(facts.at("sampling_code"), Json(kBuild.sampling_code)) == 0;
}

void check_inputs(const Experiment& experiment) {
  require_present(experiment.inputs());
  std::set<std::string> checked;
  for (const auto& row : experiment.rows) {
    for (const auto* network : row.networks()) {
      carry_on();
      if (checked.insert(network->weights.path.string() + to_text(describe(*network))).second)
        read_fitting_checkpoint(*network);
    }
  }
}

Json enter_rows(const Experiment& experiment, const Store& store, const Binding& binding,
                const ResumeOptions& options) {
  Json records = Json::array();
  std::map<std::string, Json> rows_by_id;
  std::vector<std::string> foreign;
  for (const auto& row : experiment.rows) {
    Json record = identify_row(row, store, binding, options);
    if (!options.fresh && !options.accept_code && made_by_other_code(store, record["id"]))
      foreign.push_back(row.name);
    // Two names for the same row share its samples, and so its batch.
    record["batch"] = rows_by_id.emplace(record["id"], record).first->second["batch"];
    records.push_back(record);
  }
  if (!foreign.empty()) {
    throw InputError(
        "{} holds samples of {} that other sampling code made. Pass --fresh to set them aside and sample "
        "again, or --accept-code-change to keep them",
        store.root().string(), fmt::join(foreign, ", "));
  }
  store.update_records(records);
  for (const auto& [id, record] : rows_by_id) {
    if (options.fresh) store.set_row_aside(id);
    const Json before = has_samples(store, id) ? store.row_facts(id) : Json();
    auto code =
        before.is_null() ? std::set<std::string>() : before.at("sampling_code").get<std::set<std::string>>();
    if (!code.insert(kBuild.sampling_code).second) continue;
    store.write_row_facts(
        id, {{"settings", record["settings"]}, {"batch", record["batch"]}, {"sampling_code", code}});
  }
  return records;
}

std::vector<PlannedRow> planned_rows(const Experiment& experiment, const Json& records, const Store& store) {
  std::vector<PlannedRow> rows;
  for (const auto& settings : experiment.rows) {
    const Json& record = records.at(rows.size());
    if (record.at("name") != Json::parse(to_text(settings.name)))
      throw InputError("{} changed while the job was starting", experiment.path.string());
    rows.push_back({settings, record, record.at("batch"), value_of(record.at("precision"), kPrecisions),
                    store.images(record.at("id")), store.activations(record)});
  }
  return rows;
}

}  // namespace ballast
