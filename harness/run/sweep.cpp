#include "harness/run/sweep.h"

#include <ATen/ops/full.h>
#include <ATen/ops/tensor.h>
#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "cluster/stop.h"
#include "harness/common/ticker.h"
#include "harness/run/activations.h"
#include "harness/run/progress.h"
#include "sampler/finite.h"

namespace ballast {
namespace {

/// What has just been written should verify. If it does not, time after time, the disk is at fault.
void limit_rounds(int round, const Store& store) {
  if (round >= 4)
    throw std::runtime_error(fmt::format(
        "files in {} keep coming back damaged or missing; check the disk, and that every host shares it",
        store.root().string()));
}

/// What is stored about a sample is stale once its image has been made again.
Series::Wanted about_stored_images(const PlannedRow& row) {
  return [images = Series(row.images)](const Arrays& block, int64_t position) {
    const int64_t index = block.at("index").const_data_ptr<int64_t>()[position];
    return images.has(index) &&
           images.checksum(index) == block.at("image_checksum").const_data_ptr<int64_t>()[position];
  };
}

}  // namespace

std::string Sweep::failure(const PlannedRow& row) const {
  const auto found = failures_.find(row.record.at("id"));
  return found == failures_.end() ? "" : found->second;
}

/// For each folder of the rows that have not failed, the row that needs the most of it.
Sweep::Rows Sweep::distinct(const std::vector<PlannedRow>& rows,
                            std::filesystem::path PlannedRow::* folder) const {
  Rows result;
  std::map<std::filesystem::path, size_t> positions;
  for (const auto& row : rows) {
    if (!failure(row).empty() || (row.*folder).empty()) continue;
    const auto [entry, is_new] = positions.emplace(row.*folder, result.size());
    if (is_new) result.push_back(&row);
    if (row.settings.samples > result[entry->second]->settings.samples) result[entry->second] = &row;
  }
  return result;
}

/// The ranks share out the rows to inspect. The units come in an order in which all rows advance together.
std::vector<Task> Sweep::find_missing(const Rows& rows,
                                      const std::function<Series(const PlannedRow&)>& inspect) {
  job_.world.meet();
  Json own = Json::array();
  for (size_t group = job_.world.rank(); group < rows.size(); group += job_.world.size()) {
    const PlannedRow& row = *rows[group];
    if (!failure(row).empty()) continue;
    const Series series = inspect(row);
    for (int64_t index = 0; index < row.units() * row.batch; ++index) {
      if (series.has(index)) continue;
      own.push_back({group, index / row.batch});
      index += row.batch - 1 - index % row.batch;
    }
    carry_on();
  }
  std::vector<Task> tasks;
  for (const auto& text : job_.world.from_all(own.dump())) {
    for (const Json& task : Json::parse(text)) tasks.push_back({task[0], task[1]});
  }
  std::ranges::sort(tasks, {}, [&](const Task& task) {
    return std::pair(static_cast<double>(task.item) / static_cast<double>(rows[task.group]->units()),
                     task.group);
  });
  return tasks;
}

Series Sweep::consolidated(const std::filesystem::path& folder, const Series::Wanted& wanted) {
  Series series(folder);
  for (const auto& path : series.consolidate(store_.set_aside(), wanted, carry_on)) {
    fmt::print(stderr, "{} is damaged: it is set aside, and what was lost is made again\n", path);
  }
  return series;
}

void Sweep::distribute(const std::string& verb, const Rows& rows, std::vector<Task> tasks, const Work& work) {
  if (tasks.empty()) return;
  std::vector<int64_t> missing(rows.size());
  for (const Task& task : tasks) ++missing[task.group];
  WorkQueue queue(job_.world, std::move(tasks), rows.size());
  const auto count = [&] {
    Progress::Count sum;
    const auto tallies = queue.tallies();
    for (size_t group = 0; group < rows.size(); ++group) {
      const PlannedRow& row = *rows[group];
      const int64_t done = std::min((row.units() - missing[group] + tallies[group].finished) * row.batch,
                                    row.settings.samples);
      sum = {sum.done + done, sum.total + (tallies[group].dropped ? done : row.settings.samples)};
    }
    return sum;
  };
  std::optional<Progress> progress;
  if (job_.world.leads()) progress.emplace(verb, "samples", count, publish_);
  std::vector<std::filesystem::path> compacted;
  for (size_t group = job_.world.rank(); group < rows.size(); group += job_.world.size()) {
    compacted.insert(compacted.end(), {rows[group]->images, rows[group]->redone});
    if (!rows[group]->activations.empty()) compacted.push_back(rows[group]->activations);
  }

  ShardWriter writer(to_text(job_.origin()), commit_seconds_, compacted);
  Json own_failures = Json::object();
  try {
    while (const auto task = queue.next()) try {
        carry_on();
        work(*rows[task->group], task->item, writer);
      } catch (const Diverged& error) {
        own_failures[rows[task->group]->record.at("id").get<std::string>()] = error.what();
        queue.fail_group();
      }
  } catch (...) {
    writer.finish();
    throw;
  }
  writer.finish();
  for (const auto& text : job_.world.from_all(own_failures.dump()))
    failures_.merge(Json::parse(text).get<std::map<std::string, std::string>>());
}

Arrays Sweep::activations_of(const PlannedRow& row, const at::Tensor& images, const Arrays& stored) {
  Arrays arrays = to_arrays(workshop_.extract(row, images));
  arrays["index"] = stored.at("index");
  arrays["image_checksum"] = checksums(stored);
  return arrays;
}

void Sweep::sample(const PlannedRow& row, int64_t unit, ShardWriter& writer) {
  const Stopwatch watch;
  const Batch batch =
      make_batch(unit * row.batch, row.batch, row.settings.labelling, row.settings.process.seed);
  const auto [images, redone] = workshop_.sample(row, batch);
  Arrays stored{{"index", batch.indices}, {"labels", batch.labels}, {"images", images.cpu()}};
  stored["seconds"] = at::full(row.batch, watch.seconds() / static_cast<double>(row.batch), at::kFloat);
  if (!redone.empty()) {
    const auto indices = at::tensor(redone);
    writer.add(row.redone,
               {{"index", indices},
                {"image_checksum", checksums(stored).index_select(0, indices.sub(unit * row.batch))}});
  }
  writer.add(row.images, stored);
  if (!row.activations.empty()) writer.add(row.activations, activations_of(row, images, stored));
}

void Sweep::complete(const std::vector<PlannedRow>& rows) {
  const Rows sampled = distinct(rows, &PlannedRow::images);
  auto tasks = find_missing(sampled, [](const PlannedRow& row) { return Series(row.images); });
  for (int round = 0; round == 0 || !tasks.empty(); ++round) {
    limit_rounds(round, store_);
    distribute("sampling", sampled, tasks, std::bind_front(&Sweep::sample, this));
    tasks = find_missing(sampled, [&](const PlannedRow& row) {
      Series images = consolidated(row.images, {});
      if (Series::file_count(row.redone) > 0) consolidated(row.redone, about_stored_images(row));
      return images;
    });
  }

  // Activations are missing after a change of extractor.
  const Rows extracted = distinct(rows, &PlannedRow::activations);
  const auto inspect = [&](const PlannedRow& row) {
    return consolidated(row.activations, about_stored_images(row));
  };
  std::map<std::filesystem::path, Series> opened;
  const auto extract = [&](const PlannedRow& row, int64_t unit, ShardWriter& writer) {
    const Arrays stored =
        opened.try_emplace(row.images, row.images).first->second.read(unit * row.batch, row.batch);
    writer.add(row.activations, activations_of(row, stored.at("images"), stored));
  };
  for (int round = 0; !(tasks = find_missing(extracted, inspect)).empty(); ++round) {
    limit_rounds(round, store_);
    distribute("extracting", extracted, tasks, extract);
  }
}

}  // namespace ballast
