#pragma once

#include <c10/core/ScalarType.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "formats/input_file.h"

namespace ballast {

/// What a file says of a tensor. None of it has been checked yet.
struct StoredTensor {
  c10::ScalarType type = c10::ScalarType::Undefined;  ///< Undefined: of a kind that is not read.
  std::string storage;
  int64_t offset = 0;  ///< In elements, like the strides.
  std::vector<int64_t> sizes;
  std::vector<int64_t> strides;
};

using StoredDict = std::map<std::string, StoredTensor>;

struct Storage {
  SharedBytes data;
  uint32_t crc = 0;  ///< Zero: there is none to check, as when PyTorch is told not to compute them.

  [[nodiscard]] bool is_intact() const;
};

/// A checkpoint's table of contents, which is the same for all formats.
struct CheckpointIndex {
  std::map<std::string, StoredDict> state_dicts;  ///< By dotted path; the top level's is empty.
  std::function<Storage(const std::string& name)> storage;
};

/// Each format's test of a file's first bytes, and its reader.
bool is_legacy_torch(std::string_view head);
bool is_safetensors(std::string_view head);
CheckpointIndex index_legacy_torch(const SharedBytes& file);
CheckpointIndex index_safetensors(const SharedBytes& file);
CheckpointIndex index_zip_torch(const SharedBytes& file, const std::filesystem::path& path);

}  // namespace ballast
