#include "harness/run/plan.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "cluster/stop.h"
#include "formats/error.h"
#include "formats/input_file.h"
#include "harness/common/build_info.h"
#include "harness/experiment/names.h"
#include "harness/run/cost.h"
#include "harness/run/digests.h"
#include "harness/run/guide_images.h"
#include "harness/run/image_set.h"
#include "harness/run/network_cache.h"
#include "harness/run/precision.h"
#include "harness/store/series.h"

namespace ballast {
namespace {

void check_file(const NetworkSettings& network) {
  if (network.family != NetworkSettings::Family::kScript) {
    read_fitting_checkpoint(network);
    return;
  }
  naming(network.weights.origin, [&] { return Script(network.weights.path, at::kCPU); });
}

/// With `precision: auto`, a row that was begun on one kind of device continues on the other.
std::vector<at::ScalarType> precisions_to_try(const RowSettings& row, const Binding& binding) {
  if (row.precision != at::ScalarType::Undefined) return {row.precision};
  return {precision_on(binding.device, row), binding.device.is_cuda() ? at::kFloat : at::kHalf};
}

/// Whether a row's identity must say if it is deterministic. An identity that does not say belongs to the
/// setting that its row.json records. Where that has none, as in stores of 0.1.0, to the first that claims
/// it.
void settle_determinism(Json& identity, const RowSettings& row, const Store& store, const Claims& claims) {
  Json said = identity;
  said["deterministic"] = row.deterministic;
  identity.erase("deterministic");
  const std::string id = short_hash(identity);
  const Json facts = has_samples(store, id) ? store.row_facts(id) : Json();
  const bool owner = claims.contains(id) ? claims.at(id)
                                         : facts.is_null() || facts.value("deterministic", row.deterministic);
  const auto last_ran_unsaid = [&] {
    return std::ranges::any_of(store.records(), [&](const Json& record) {
      return record.at("name") == Json(row.name) && record.value("id", "") == id;
    });
  };
  if (owner != row.deterministic || (has_samples(store, short_hash(said)) && !last_ran_unsaid()))
    identity = said;
}

}  // namespace

bool has_samples(const Store& store, const std::string& id) {
  return Series::file_count(store.images(id)) > 0;
}

std::string extractor_key(const ExtractorSettings& extractor) {
  const auto& weights = extractor.weights.path;
  const auto configuration = weights.parent_path() / "config.json";
  const bool configured = extractor.kind == "dinov2" && std::filesystem::exists(configuration);
  return extractor.kind + "-" +
         short_hash({cached_digest(weights),
                     configured                   ? cached_digest(configuration)
                     : extractor.kind == "script" ? to_text(describe(extractor.input))
                                                  : "",
                     kBuild.extraction_code});
}

Json describe_scoring(const ScoringSettings& scoring) {
  if (!scoring.has_reference()) return Json::object();
  Json json{{"extractor", scoring.extractor.kind},
            {"extractor_weights", scoring.extractor.weights.path},
            {"reference", scoring.reference.path},
            {"protocol", name_of(scoring.protocol, kProtocols)}};
  if (scoring.extractor.kind == "script") json["extractor_input"] = describe(scoring.extractor.input);
  return json;
}

ScoringSettings scoring_of(const Json& record) {
  ExtractorSettings extractor =
      find_extractor(record.at("extractor"), record.at("extractor_weights").get<std::string>(), "");
  if (const Json input = record.value("extractor_input", Json()); !input.is_null())
    extractor.input = {input.at("input_size"), input.at("mean").get<std::vector<double>>(),
                       input.at("std").get<std::vector<double>>()};
  return {
      extractor, {record.at("reference").get<std::string>()}, value_of(record.at("protocol"), kProtocols)};
}

Json identify_row(const RowSettings& row, const Store& store, const Binding& binding,
                  const ResumeOptions& options, const Claims& claims) {
  Json identity = row.sampling, files;
  for (const auto* network : row.networks()) {
    const auto& path = network->weights.path;
    files[network->section()] = {{"path", path}, {"stamp", file_stamp(path)}};
    identity[network->section()]["weights_sha256"] = cached_digest(path);
  }
  for (const auto& guide : row.guides) {
    for (const auto& [key, file] : guide.image_files()) {
      if (row.guidance != Guidance::kNone) identity[guide.section][key + "_sha256"] = digest_once(file.path);
    }
  }
  const auto id_at = [&](at::ScalarType precision) {
    identity["precision"] = name_of(precision, kPrecisions);
    settle_determinism(identity, row, store, claims);
    return short_hash(identity);
  };
  const auto precisions = precisions_to_try(row, binding);
  const auto begun = std::ranges::find_if(
      precisions, [&](auto precision) { return !options.fresh && has_samples(store, id_at(precision)); });
  const auto precision = begun == precisions.end() ? precisions[0] : *begun;
  const std::string id = id_at(precision);
  const Json facts = begun == precisions.end() ? Json() : store.row_facts(id);

  int64_t batch = row.batch > 0 ? row.batch : default_batch(row, binding, precision);
  if (!facts.is_null()) batch = facts.at("batch");
  Json record{{"name", row.name},
              {"samples", row.samples},
              {"id", id},
              {"batch", batch},
              {"precision", identity["precision"]},
              {"deterministic", row.deterministic},
              {"tuned", row.is_tuned()}};
  record.update(row.captions);
  record.update(describe_scoring(row.scoring));
  record.update({{"activations", row.scoring.has_reference() ? extractor_key(row.scoring.extractor) : "none"},
                 {"settings", identity},
                 {"weights", files}});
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
  GuideImages images;
  for (const auto& row : experiment.rows) {
    if (!row.not_run.empty()) continue;
    for (const auto& kind : {row.networks(), row.scoring_networks()}) {
      for (const auto* network : kind) {
        carry_on();
        if (checked.insert(network_key(*network)).second) check_file(*network);
      }
    }
    for (const auto& guide : row.guides) {
      for (const auto& [key, file] : guide.image_files()) images.count(file, row.image_shape);
      if (guide.kind == GuideSettings::Kind::kInpainting) images.hole(guide, row.image_shape);
    }
  }
}

Json identify_rows(const std::vector<RowSettings>& rows, const Store& store, const Binding& binding,
                   const ResumeOptions& options) {
  Json records = Json::array();
  std::map<std::string, Json> batches;
  Claims claims;
  std::vector<std::string> foreign;
  for (const auto& row : rows) {
    Json record = identify_row(row, store, binding, options, claims);
    claims.emplace(record["id"], row.deterministic);
    if (!options.fresh && !options.accept_code && made_by_other_code(store, record["id"]))
      foreign.push_back(row.name);
    // Two names for the same row share its samples, and so its batch.
    record["batch"] = batches.emplace(record["id"], record["batch"]).first->second;
    records.push_back(record);
  }
  if (!foreign.empty()) {
    throw InputError(
        "{} holds samples of {} that other sampling code made. Pass --fresh to set them aside and sample "
        "again, or --accept-code-change to keep them",
        store.root().string(), fmt::join(foreign, ", "));
  }
  return records;
}

void enter_rows(const std::vector<PlannedRow>& rows, const Store& store, const ResumeOptions& options) {
  Json records = Json::array();
  std::map<std::string, const PlannedRow*> rows_by_id;
  for (const auto& row : rows) rows_by_id.emplace(records.emplace_back(row.record).at("id"), &row);
  store.update_records(records);
  for (const auto& [id, row] : rows_by_id) {
    if (options.fresh) store.set_row_aside(id);
    const Json before = has_samples(store, id) ? store.row_facts(id) : Json();
    auto code =
        before.is_null() ? std::set<std::string>() : before.at("sampling_code").get<std::set<std::string>>();
    if (!code.insert(kBuild.sampling_code).second) continue;
    store.write_row_facts(id, {{"settings", row->record.at("settings")},
                               {"batch", row->batch},
                               {"deterministic", row->settings.deterministic},
                               {"sampling_code", code}});
  }
}

std::vector<PlannedRow> planned_rows(const std::vector<RowSettings>& rows, const Json& records,
                                     const Store& store) {
  std::vector<PlannedRow> planned;
  for (const auto& settings : rows) {
    if (records.size() != rows.size() ||
        records[planned.size()].at("name") != Json::parse(to_text(settings.name)))
      throw InputError("the experiment's file changed while the job was starting");
    const Json& record = records[planned.size()];
    planned.push_back({settings, record, record.at("batch"), value_of(record.at("precision"), kPrecisions),
                       store.images(record.at("id")),
                       settings.scoring.has_reference() ? store.activations(record) : "",
                       store.redone(record.at("id"))});
  }
  return planned;
}

}  // namespace ballast
