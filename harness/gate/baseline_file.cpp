#include "harness/gate/baseline_file.h"

#include <ATen/ops/tensor.h>
#include <fmt/ranges.h>

#include <cmath>
#include <fstream>
#include <span>
#include <sstream>

#include "formats/error.h"

namespace ballast {
namespace {

namespace fs = std::filesystem;

constexpr int kBaselineFormat = 1;
/// Influences are written as whole multiples of their typical size over this.
constexpr double kInfluenceSteps = 100;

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
  for (const char* key :
       {"name", "samples", "id", "extractor", "extractor_sha256", "reference_sha256", "reference_images",
        "protocol", "settings", "source_sha256", "provenance", "measures"}) {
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
  if (std::ssize(steps) != std::min(samples, kInfluenceGroups))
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
  write_json(target, json);
}

}  // namespace ballast
