#include "harness/store/store.h"

#include <ATen/ops/tensor.h>
#include <fmt/chrono.h>
#include <fmt/ranges.h>

#include <cmath>

#include "formats/atomic_file.h"
#include "formats/error.h"
#include "harness/common/spelling.h"
#include "harness/store/hdf5_file.h"

namespace ballast {
namespace {

namespace fs = std::filesystem;

Json read_versioned(const fs::path& path) {
  Json json = read_json(path);
  if (json.is_null()) return json;
  if (!json["format_version"].is_number_integer())
    throw InputError("{} was not written by Ballast; choose another folder", path.string());
  check_format(json["format_version"], path);
  return json;
}

void write_versioned(const fs::path& path, const Json& contents) {
  Json json{{"format_version", kStoreFormat}};
  json.update(contents);
  write_json(path, json);
}

}  // namespace

Store Store::open(const fs::path& root) {
  Store store(root);
  if (!store.exists()) throw InputError("{} is not a run: it has no run.json", root.string());
  return store;
}

std::optional<std::pair<Store, std::string>> Store::find_row(const fs::path& path) {
  if (fs::is_directory(path) && Store(path).exists()) return std::pair(Store(path), "");
  const std::string text = path.string();
  for (size_t colon = text.find(':'); colon != std::string::npos && !fs::exists(path);
       colon = text.find(':', colon + 1)) {
    const Store store(text.substr(0, colon));
    if (fs::is_directory(store.root()) && store.exists()) return std::pair(store, text.substr(colon + 1));
  }
  return std::nullopt;
}

fs::path Store::activations(const Json& record) const {
  return row_folder(record.at("id")) / ("activations-" + record.at("activations").get<std::string>());
}

fs::path Store::grid(const std::string& row_name) const {
  std::string name;
  for (const char letter : row_name) {
    const bool special = letter == '/' || letter == '%' || (letter == '.' && name.empty());
    name += special ? fmt::format("%{:02X}", static_cast<int>(letter)) : std::string(1, letter);
  }
  // A file's name has room for 255 bytes, and for a while this one has a suffix.
  if (name.size() > 200) name = short_hash(Json(row_name));
  return root_ / "grids" / (name + ".png");
}

Json Store::records() const {
  const Json index = read_versioned(index_path());
  return index.is_null() ? Json::array() : index.at("rows");
}

Json Store::record(const std::string& name) const {
  const Json all = records();
  std::vector<std::string> names;
  for (const Json& row : all) {
    if (row.at("name") == name || (name.empty() && all.size() == 1)) return row;
    names.push_back(row.at("name"));
  }
  if (name.empty() || names.empty())
    throw InputError("{} has {} rows; name one with --only: {}", root_.string(), names.size(),
                     fmt::join(names, ", "));
  throw InputError("{} has no row '{}'; did you mean '{}'? Its rows are {}", root_.string(), name,
                   nearest(name, names), fmt::join(names, ", "));
}

void Store::update_records(const Json& records) const {
  Json all = this->records();
  std::map<std::string, size_t> positions;
  for (const Json& row : all) positions.emplace(row.at("name"), positions.size());
  for (const Json& row : records)
    all[positions.emplace(row.at("name"), positions.size()).first->second] = row;
  write_versioned(index_path(), {{"rows", all}});
}

Json Store::row_facts(const std::string& id) const { return read_versioned(row_folder(id) / "row.json"); }

void Store::write_row_facts(const std::string& id, const Json& facts) const {
  write_versioned(row_folder(id) / "row.json", facts);
}

void Store::set_row_aside(const std::string& id) const {
  if (!fs::exists(row_folder(id))) return;
  fs::create_directories(set_aside());
  fs::rename(row_folder(id),
             set_aside() / fmt::format("{}-{:%Y%m%dT%H%M%S}", id, std::chrono::system_clock::now()));
}

Json comparable_settings(const Json& record) {
  Json settings = record.value("settings", Json::object());
  const bool deterministic = record.value("deterministic", settings.value("deterministic", true));
  settings.erase("deterministic");
  if (!deterministic) settings["deterministic"] = false;
  return settings;
}

void add_scores(Json& record, const Scores& scores) {
  record["metrics"] = Json::object();
  for (const auto& estimate : scores.estimates) {
    record["metrics"][estimate.metric] = {
        {"value", estimate.value}, {"low", estimate.low}, {"high", estimate.high}};
  }
  for (const auto& note : scores.notes) record["notes"].push_back(note);
}

void Store::write_result(Json& record, const Scores& scores) const {
  add_scores(record, scores);
  Json basis{record.at("activations"), record.at("reference_sha256"), record.at("protocol"),
             record.at("samples")};
  if (record.contains("measures")) basis.push_back(record.at("measures"));
  const std::string key = short_hash(basis);
  const fs::path path = row_folder(record.at("id")) / ("result-" + key + ".h5");
  record["result"] = path.lexically_relative(root_);
  Hdf5File::create(path, [&](Hdf5File& file) {
    file.set_attribute("record", to_text(record));
    for (const auto& estimate : scores.estimates) {
      file.write("metrics/" + estimate.metric,
                 at::tensor({estimate.value, estimate.low, estimate.high, estimate.resolution}));
      if (estimate.influence.defined()) file.write("influence/" + estimate.metric, estimate.influence);
    }
  });
}

std::vector<Estimate> Store::read_result(const Json& record) const {
  const Hdf5File file(root_ / record.at("result").get<std::string>());
  std::vector<Estimate> estimates;
  for (const auto& [metric, summary] : record.at("metrics").items()) {
    const auto figures = file.read("metrics/" + metric, 0, 4);
    const auto* figure = figures.const_data_ptr<double>();
    const std::string influence = "influence/" + metric;
    estimates.push_back({metric, figure[0], figure[1], figure[2],
                         file.has(influence) ? file.read(influence, 0, file.rows(influence)) : at::Tensor(),
                         figure[3]});
  }
  return estimates;
}

void Store::remove_unfinished_files() const {
  std::vector<fs::path> unfinished;
  for (const auto& folder : {root_ / "rows", root_ / "grids"}) {
    if (!fs::exists(folder)) continue;
    for (const auto& entry : fs::recursive_directory_iterator(folder)) unfinished.push_back(entry.path());
  }
  for (const auto& entry : fs::directory_iterator(root_)) {
    if (entry.path().filename().string().starts_with("run")) unfinished.push_back(entry.path());
  }
  for (const auto& path : unfinished) {
    if (path.string().ends_with(kUnfinishedSuffix)) fs::remove(path);
  }
}

}  // namespace ballast
