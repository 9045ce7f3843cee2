#include "harness/gate/snapshot.h"

#include <ATen/ops/arange.h>

#include "formats/error.h"
#include "harness/gate/baseline_file.h"
#include "harness/gate/rule.h"
#include "harness/run/image_set.h"
#include "harness/store/hdf5_file.h"

namespace ballast {
namespace {

namespace fs = std::filesystem;

/// Only drift needs the images, so a run that has been stripped of them still compares.
Fingerprints fingerprints_of(const Store& store, const Json& record) try {
  return record.contains("source") ? Fingerprints() : take_fingerprints(*open_row(store, record).images);
} catch (const InputError&) {
  return {};
}

Snapshot take_snapshot(const Store& store, Json record) try {
  if (!why_unscored(record).empty()) return {record};
  record.emplace("measures", nullptr);
  return {record, store.read_result(record), fingerprints_of(store, record)};
} catch (const Vanished& error) {
  throw InputError("{}; run row {} again to score it", error.what(), to_text(record.at("name")));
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

at::Tensor group_influence(const at::Tensor& influence) {
  if (influence.numel() <= kInfluenceGroups) return influence;
  return influence.new_zeros({kInfluenceGroups})
      .index_add_(0, at::arange(influence.numel(), at::kLong).remainder(kInfluenceGroups), influence);
}

std::string why_unscored(const Json& record) {
  if (record.contains("error")) return "has failed: " + record.at("error").get<std::string>();
  if (record.contains("not_run")) return "was not run: " + record.at("not_run").get<std::string>();
  return record.contains("metrics") ? "" : "is not finished";
}

}  // namespace ballast
