#include "harness/store/shard.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/zeros.h>
#include <fmt/ranges.h>
#include <zlib.h>

#include <random>
#include <sstream>

namespace ballast {

at::Tensor checksums(const Arrays& arrays) {
  const int64_t count = arrays.at("index").size(0);
  auto result = at::zeros(count, at::kLong);
  auto* sums = result.data_ptr<int64_t>();
  for (const auto& [name, values] : arrays) {
    if (name == "checksum" || count == 0) continue;
    const auto dense = values.contiguous();
    const size_t bytes = dense.nbytes() / count;
    const auto* data = static_cast<const unsigned char*>(dense.const_data_ptr());
    for (int64_t i = 0; i < count; ++i)
      sums[i] = static_cast<int64_t>(crc32_z(sums[i], data + i * bytes, bytes));
  }
  return result;
}

Arrays slice(const Arrays& arrays, int64_t begin, int64_t end) {
  Arrays part;
  for (const auto& [name, values] : arrays) part[name] = values.slice(0, begin, end);
  return part;
}

Arrays concatenate(const std::vector<Arrays>& parts) {
  if (parts.size() == 1) return parts[0];
  std::map<std::string, std::vector<at::Tensor>> pieces;
  for (const auto& part : parts) {
    for (const auto& [name, values] : part) pieces[name].push_back(values);
  }
  Arrays whole;
  for (const auto& [name, list] : pieces) whole[name] = at::cat(list);
  return whole;
}

Arrays read_arrays(const Hdf5File& file, int64_t first, int64_t count) {
  Arrays arrays;
  for (const auto& name : file.names()) arrays[name] = file.read(name, first, count);
  return arrays;
}

Origins read_origins(const Hdf5File& file) {
  Origins origins;
  std::istringstream lines(file.attribute("origins"));
  for (std::string line; std::getline(lines, line);) origins.insert(line);
  return origins;
}

void write_origins(Hdf5File& file, const Origins& origins) {
  file.set_attribute("origins", fmt::format("{}", fmt::join(origins, "\n")));
}

std::filesystem::path new_shard_path(const std::filesystem::path& folder, int64_t first_index,
                                     int64_t last_index) {
  std::random_device entropy;
  return folder / fmt::format("{:05}-{:05}-{:08x}{:08x}.h5", first_index, last_index, entropy(), entropy());
}

void write_shard(const std::filesystem::path& folder, Arrays arrays, const std::string& origin) {
  arrays["checksum"] = checksums(arrays);
  const auto& index = arrays.at("index");
  Hdf5File::create(new_shard_path(folder, index.min().item<int64_t>(), index.max().item<int64_t>()),
                   [&](Hdf5File& file) {
                     write_origins(file, {origin});
                     for (const auto& [name, values] : arrays) file.write(name, values);
                   });
}

}  // namespace ballast
