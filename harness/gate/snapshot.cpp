#include "harness/gate/snapshot.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/tensor.h>
#include <fmt/ranges.h>

#include <cmath>
#include <fstream>
#include <span>
#include <sstream>

#include "formats/error.h"
#include "harness/gate/rule.h"
#include "harness/run/image_set.h"
#include "harness/store/hdf5_file.h"

namespace ballast {
namespace {

namespace fs = std::filesystem;

constexpr int kBaselineFormat = 1;
/// A prime, so that a group does not fall in step with cyclic labels.
constexpr int64_t kGroups = 499;
/// Influences are written as whole multiples of their typical size over this.
constexpr double kInfluenceSteps = 100;

/// Only drift needs the images, so a run that has been stripped of them still compares.
Fingerprints fingerprints_of(const Store& store, const Json& record) try {
  return record.contains("source") ? Fingerprints() : take_fingerprints(*open_row(store, record).images);
} catch (const InputError&) {
  return {};
}

Snapshot take_snapshot(const Store& store, const Json& record) try {
  if (!why_unscored(record).empty()) return {record};
  return {record, store.read_result(record), fingerprints_of(store, record)};
} catch (const Vanished& error) {
  throw InputError("{}; run row {} again to score it", error.what(), to_text(record.at("name")));
}

template <class Range>
std::string join_words(const Range& words) {
  return fmt::format("{}", fmt::join(words, " "));
}

template <class Word>
std::vector<Word> split_words(const Json& text) {
  std::istringstream stream(text.get<std::string>());
  return {std::istream_iterator<Word>(stream), {}};
}

Json encode(const Estimate& estimate) {
  Json json{{"value", estimate.value}, {"low", estimate.low}, {"high", estimate.high}};
  if (!estimate.influence.defined()) return json;
  const auto groups = group_influence(estimate.influence);
  const double unit = std::sqrt(groups.square().mean().item<double>()) / kInfluenceSteps;
  const auto steps = groups.div(unit > 0 ? unit : 1).round().to(at::kLong);
  json.update({{"resolution", estimate.resolution},
               {"unit", unit},
               {"influence", join_words(std::span(steps.const_data_ptr<int64_t>(), steps.numel()))}});
  return json;
}

Json encode(const Snapshot& row) {
  Json json;
  for (const char* key : {"name", "samples", "id", "extractor", "extractor_sha256", "reference_sha256",
                          "reference_images", "protocol", "settings", "source_sha256", "provenance"}) {
    if (row.record.contains(key)) json[key] = row.record[key];
  }
  json["reference"] = fs::path(row.record.at("reference").get<std::string>()).filename();
  json["metrics"] = Json::object();
  for (const auto& estimate : row.estimates) json["metrics"][estimate.metric] = encode(estimate);
  json["fingerprints"] = {{"values_per_image", row.images.values_per_image},
                          {"digests", join_words(row.images.digests)},
                          {"sums", join_words(row.images.sums)}};
  return json;
}

Estimate decode(const std::string& metric, const Json& json, int64_t samples) {
  if (!json.contains("influence")) return {metric, json.at("value"), std::nan(""), std::nan("")};
  const auto steps = split_words<double>(json.at("influence"));
  if (std::ssize(steps) != std::min(samples, kGroups))
    throw std::invalid_argument(
        fmt::format("{} has {} influences for {} samples", metric, steps.size(), samples));
  return {metric,
          json.at("value"),
          json.at("low"),
          json.at("high"),
          at::tensor(steps, at::kDouble).mul(json.at("unit").get<double>()),
          json.at("resolution")};
}

Snapshot decode(const Json& record) {
  for (const char* key : {"name", "extractor", "reference", "reference_sha256", "protocol"}) {
    if (!record.at(key).is_string()) throw std::invalid_argument(fmt::format("a row's {} is not text", key));
  }
  const Json& prints = record.at("fingerprints");
  Snapshot row{record,
               {},
               {prints.at("values_per_image"), split_words<std::string>(prints.at("digests")),
                split_words<int64_t>(prints.at("sums"))}};
  if (row.images.sums.size() != row.images.digests.size() * Fingerprints::kSums)
    throw std::invalid_argument("its fingerprints are incomplete");
  for (const auto& [metric, json] : record.at("metrics").items())
    row.estimates.push_back(decode(metric, json, record.at("samples")));
  return row;
}

}  // namespace

Side read_side(const fs::path& path) {
  const auto run = Store::find_row(path);
  if (!run && !fs::exists(path)) {
    throw InputError("there is no run or baseline file at {} (compare --accept makes such a file)",
                     path.string());
  }
  if (!run && !fs::is_directory(path)) return {read_baseline(path)};
  const Store store = run ? run->first : Store::open(path);
  Side side{.one_row_named = run && !run->second.empty()};
  for (const Json& record : side.one_row_named ? Json::array({store.record(run->second)}) : store.records())
    side.rows.push_back(take_snapshot(store, record));
  return side;
}

void keep_chosen_rows(const std::vector<Side*>& sides, const std::vector<std::string>& only) {
  std::set<std::string> names;
  for (const Side* side : sides) {
    for (const auto& row : side->rows) names.insert(row.name());
  }
  names = chosen_names(names, only);
  for (Side* side : sides)
    std::erase_if(side->rows, [&](const Snapshot& row) { return !names.contains(row.name()); });
}

std::vector<Snapshot> finished_rows(Side side, const std::vector<std::string>& only) {
  keep_chosen_rows({&side}, only);
  std::erase_if(side.rows, [](const Snapshot& row) { return row.record.contains("not_run"); });
  for (const auto& row : side.rows) {
    if (const auto why = why_unscored(row.record); !why.empty())
      throw InputError("row '{}' {}. Run it to its end, or choose other rows with --only", row.name(), why);
  }
  if (side.rows.empty()) throw InputError("the run has no scored row");
  return std::move(side.rows);
}

std::vector<Snapshot> read_baseline(const fs::path& path) {
  std::ifstream file(path);
  if (!file) throw std::system_error(errno, std::generic_category(), "cannot read " + path.string());
  try {
    const Json json = Json::parse(file);
    if (!json.contains("baseline_format")) throw std::invalid_argument("it has no baseline_format");
    if (json.at("baseline_format").get<int>() > kBaselineFormat)
      throw std::invalid_argument("a later Ballast wrote it");
    std::vector<Snapshot> rows;
    for (const Json& record : json.at("rows")) rows.push_back(decode(record));
    return rows;
  } catch (const std::exception& error) {
    throw InputError("{} cannot be read as a baseline file: {}", path.string(), error.what());
  }
}

void write_baseline(const fs::path& path, const std::vector<Snapshot>& rows) {
  Json json{{"baseline_format", kBaselineFormat}, {"rows", Json::array()}};
  for (const auto& row : rows) json["rows"].push_back(encode(row));
  const auto target = fs::weakly_canonical(fs::absolute(path));
  fs::create_directories(target.parent_path());
  write_json(target, json);
}

at::Tensor group_influence(const at::Tensor& influence) {
  if (influence.numel() <= kGroups) return influence;
  return influence.new_zeros({kGroups}).index_add_(
      0, at::arange(influence.numel(), at::kLong).remainder(kGroups), influence);
}

std::string why_unscored(const Json& record) {
  if (record.contains("error")) return "has failed: " + record.at("error").get<std::string>();
  if (record.contains("not_run")) return "was not run: " + record.at("not_run").get<std::string>();
  return record.contains("metrics") ? "" : "is not finished";
}

}  // namespace ballast
