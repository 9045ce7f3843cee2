// A small copy of a run, from which its report can be made again.
#include "harness/report/figures.h"
#include "harness/report/stored.h"
#include "harness/store/series.h"

namespace ballast::report {
namespace {

namespace fs = std::filesystem;

/// Leaves of each absolute path only its last name.
void drop_folders(Json& json) {
  if (json.is_string() && json.get<std::string>().starts_with('/'))
    json = fs::path(json.get<std::string>()).filename();
  if (!json.is_structured()) return;
  for (Json& part : json) drop_folders(part);
}

/// Copies what the figures show of a trial, and returns its record.
Json copy_trial(const Stored& stored, const Store& copy) {
  Json record = stored.record;
  drop_folders(record);
  record["name"] = stored.record.at("name");
  if (stored.estimates.empty()) return record;
  const std::string id = record.at("id");
  fs::create_directories(copy.images(id));
  Scores scores;
  for (const auto& [metric, figures] : record.at("metrics").items())
    scores.estimates.push_back(stored.estimates.at(metric));
  copy.write_result(record, scores);

  Series images(stored.store.images(id));
  std::vector<Arrays> shown;
  for (const int64_t index : shown_samples(record)) {
    if (images.has(index)) shown.push_back(images.read(index, 1));
  }
  if (!shown.empty() && Series::file_count(copy.images(id)) == 0)
    write_shard(copy.images(id), concatenate(shown), *images.origins().begin());
  if (const fs::path trace = stored.store.root() / record.value("trace", ""); fs::is_regular_file(trace)) {
    record["trace"] = (copy.row_folder(id) / trace.filename()).lexically_relative(copy.root());
    fs::copy_file(trace, copy.row_folder(id) / trace.filename(), fs::copy_options::overwrite_existing);
  }
  return record;
}

}  // namespace

void write_records(const Rows& rows, const Store& copy) {
  Json records = Json::array();
  for (const Row* row : rows) {
    for (const Trial& trial : row->trials) records.push_back(copy_trial(*trial.stored, copy));
    if (!row->metrics.contains("fid")) continue;
    try {
      Json& first = records[records.size() - row->trials.size()];
      Json curve = Json::array();
      for (const PlotPoint& point : fid_by_samples(*row))
        curve.push_back({static_cast<int64_t>(point.x), point.y, point.low, point.high});
      first["fid_by_samples"] = curve;
    } catch (const std::runtime_error& error) {
      fmt::print(stderr, "note: {}: FID against sample count is left out, since {}\n", row->name,
                 error.what());
    }
  }
  copy.update_records(records);
}

}  // namespace ballast::report
