// One file of a series: the same few arrays for each of some samples, under a checksum per sample.
#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "harness/store/hdf5_file.h"

namespace ballast {

/// Arrays on the CPU whose first dimension is the sample. "index" (int64) is always one of them.
using Arrays = std::map<std::string, at::Tensor>;

/// int64 [N]: the CRC-32 of each sample's bytes in every array but "checksum", in the order of their names.
at::Tensor checksums(const Arrays& arrays);

Arrays slice(const Arrays& arrays, int64_t begin, int64_t end);
Arrays concatenate(const std::vector<Arrays>& parts);

/// All of the file's arrays. Nothing is verified.
Arrays read_arrays(const Hdf5File& file, int64_t first, int64_t count);

/// What made a file's samples: one line of JSON for each distinct set-up.
using Origins = std::set<std::string>;
Origins read_origins(const Hdf5File& file);
void write_origins(Hdf5File& file, const Origins& origins);

/// A name that no other writer will choose, so that no file is ever replaced.
std::filesystem::path new_shard_path(const std::filesystem::path& folder, int64_t first_index,
                                     int64_t last_index);

void write_shard(const std::filesystem::path& folder, Arrays arrays, const std::string& origin);

}  // namespace ballast
