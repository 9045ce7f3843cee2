#include "harness/store/series.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/tensor.h>
#include <fmt/format.h>

#include <algorithm>

namespace ballast {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kIndexLimit = 1 << 24;  ///< Above any sample count, so a larger index is damage.
constexpr int64_t kBlockBytes = 32 << 20;
constexpr size_t kManyFiles = 64;
constexpr uintmax_t kLargestCompaction = uintmax_t{1} << 30;

const int64_t* numbers(const at::Tensor& values) { return values.const_data_ptr<int64_t>(); }

}  // namespace

Series::Series(fs::path folder) : folder_(std::move(folder)) { scan(); }

std::vector<Series::File> Series::list(const fs::path& folder) {
  std::vector<File> files;
  if (!fs::exists(folder)) return files;
  for (const auto& entry : fs::directory_iterator(folder)) {
    if (entry.path().extension() != ".h5" || entry.path().filename().string().starts_with('.')) continue;
    std::error_code gone;  // Opening it will tell.
    files.push_back({entry.path(), entry.file_size(gone)});
  }
  std::ranges::sort(files, std::greater(), [](const File& file) { return std::tie(file.bytes, file.path); });
  return files;
}

void Series::note(int file, int64_t position, int64_t index, int64_t checksum) {
  if (index < 0 || index >= kIndexLimit) return;
  if (index >= std::ssize(places_)) places_.resize(index + 1);
  if (places_[index].file < 0) places_[index] = {file, position, checksum};
}

void Series::scan() {
  for (int attempts_left = 20;; --attempts_left) try {
      files_ = list(folder_);
      places_.clear();
      for (int file = 0; file < std::ssize(files_); ++file) try {
          const Hdf5File shard(files_[file].path);
          const int64_t count = shard.rows("index");
          const auto indices = shard.read("index", 0, count), sums = shard.read("checksum", 0, count);
          for (int64_t i = 0; i < count; ++i) note(file, i, numbers(indices)[i], numbers(sums)[i]);
        } catch (const Damaged&) {
          files_[file].damaged = true;
        }
      return;
    } catch (const Vanished&) {
      if (attempts_left == 0) throw;
    }
}

int64_t Series::count_below(int64_t limit) const {
  return std::count_if(places_.begin(), places_.begin() + std::min(limit, std::ssize(places_)),
                       [](const Place& place) { return place.file >= 0; });
}

int64_t Series::first_absent() const {
  return std::ranges::find(places_, -1, &Place::file) - places_.begin();
}

Origins Series::origins() const {
  Origins all;
  for (const File& file : files_) {
    if (!file.damaged) all.merge(read_origins(Hdf5File(file.path)));
  }
  return all;
}

at::Tensor Series::column(const std::string& name, int64_t limit) const {
  std::vector<at::Tensor> columns;
  std::vector<int64_t> starts{0}, positions;
  for (const File& file : files_) {
    if (!file.damaged) {
      const Hdf5File shard(file.path);
      columns.push_back(shard.read(name, 0, shard.rows(name)));
    }
    starts.push_back(starts.back() + (file.damaged ? 0 : columns.back().size(0)));
  }
  for (int64_t index = 0; index < std::min(limit, std::ssize(places_)); ++index) {
    if (has(index)) positions.push_back(starts[places_[index].file] + places_[index].position);
  }
  return at::cat(columns).index_select(0, at::tensor(positions));
}

Arrays Series::read(int64_t first, int64_t count) {
  std::vector<Arrays> parts;
  for (int64_t index = first; index < first + count;) try {
      if (!has(index)) throw Damaged(fmt::format("{} lacks sample {}", folder_.string(), index));
      const Place start = places_[index];
      int64_t run = 1;
      while (index + run < first + count && has(index + run) && places_[index + run].file == start.file &&
             places_[index + run].position == start.position + run)
        ++run;
      const fs::path& path = files_[start.file].path;
      const Arrays& part = parts.emplace_back(read_arrays(Hdf5File(path), start.position, run));
      if (!checksums(part).equal(part.at("checksum")))
        throw Damaged(path.string() + " is damaged: a checksum fails");
      index += run;
    } catch (const Vanished&) {
      scan();
    }
  return concatenate(parts);
}

void Series::for_each_block(int file, const std::function<void(const Arrays&, int64_t)>& visit) const {
  const Hdf5File shard(files_[file].path);
  const int64_t count = shard.rows("index");
  const int64_t block = std::max<int64_t>(kBlockBytes * count / static_cast<int64_t>(files_[file].bytes), 1);
  for (int64_t first = 0; first < count; first += block)
    visit(read_arrays(shard, first, std::min(block, count - first)), first);
}

void Series::verify(const Wanted& wanted, const std::function<void()>& between) {
  places_.clear();
  for (int file = 0; file < std::ssize(files_); ++file) try {
      read_origins(Hdf5File(files_[file].path));
      for_each_block(file, [&](const Arrays& block, int64_t first) {
        between();
        const auto sums = checksums(block);
        const int64_t *indices = numbers(block.at("index")), *stored = numbers(block.at("checksum"));
        for (int64_t i = 0; i < sums.size(0); ++i, ++files_[file].samples) {
          if (numbers(sums)[i] != stored[i]) {
            files_[file].damaged = true;
          } else if (!wanted || wanted(block, i)) {
            note(file, first + i, indices[i], stored[i]);
          }
        }
      });
    } catch (const Damaged&) {
      files_[file].damaged = true;
      for (Place& place : places_) {
        if (place.file == file) place = {};
      }
    }
}

/// Writes the noted samples to a new file in index order. One shard is open at a time, however many there
/// are.
void Series::merge(const std::function<void()>& between) {
  std::vector<int64_t> targets(places_.size());
  std::set<int> sources;
  int64_t total = 0, first_index = -1, last_index = 0;
  for (int64_t index = 0; index < std::ssize(places_); ++index) {
    if (!has(index)) continue;
    if (total == 0) first_index = index;
    last_index = index;
    targets[index] = total++;
    sources.insert(places_[index].file);
  }
  if (total == 0) return;
  Hdf5File::create(new_shard_path(folder_, first_index, last_index), [&](Hdf5File& merged) {
    Origins origins;
    for (const int file : sources) {
      origins.merge(read_origins(Hdf5File(files_[file].path)));
      for_each_block(file, [&](const Arrays& block, int64_t first) {
        between();
        const int64_t *indices = numbers(block.at("index")), count = block.at("index").size(0);
        const auto counts = [&](int64_t i) {
          return indices[i] >= 0 && has(indices[i]) && places_[indices[i]].file == file &&
                 places_[indices[i]].position == first + i;
        };
        for (int64_t begin = 0, end = 1; begin < count; begin = end++) {
          if (!counts(begin)) continue;
          while (end < count && indices[end] == indices[end - 1] + 1 && counts(end)) ++end;
          for (const auto& [name, values] : slice(block, begin, end))
            merged.write(name, values, targets[indices[begin]], total);
        }
      });
    }
    write_origins(merged, origins);
  });
}

std::vector<std::string> Series::consolidate(const fs::path& set_aside, const Wanted& wanted,
                                             const std::function<void()>& between) {
  files_ = list(folder_);
  verify(wanted, between);
  bool in_order = files_.size() == 1 && !files_[0].damaged && count_below(kIndexLimit) == files_[0].samples;
  for (int64_t index = 0, position = 0; in_order && index < std::ssize(places_); ++index) {
    if (has(index)) in_order = places_[index].position == position++;
  }
  if (in_order) return {};
  merge(between);
  std::vector<std::string> damaged;
  for (const File& file : files_) {
    if (file.damaged) {
      fs::create_directories(set_aside);
      fs::rename(file.path, set_aside / (file.path.filename().string() + ".damaged"));
      damaged.push_back(file.path);
    } else {
      fs::remove(file.path);
    }
  }
  scan();
  return damaged;
}

void Series::compact(const fs::path& folder, const std::function<void()>& between) {
  for (auto files = list(folder); files.size() >= kManyFiles; files = list(folder)) {
    files.erase(files.begin(), files.end() - kManyFiles / 2);
    if (files.front().bytes * files.size() > kLargestCompaction) return;
    Series smallest(folder, files);
    smallest.verify({}, between);
    smallest.merge(between);
    // Damage is left for `consolidate`, which reports it.
    const auto merged = std::ranges::count_if(
        smallest.files_, [](const File& file) { return !file.damaged && fs::remove(file.path); });
    if (merged < 2) return;
  }
}

}  // namespace ballast
