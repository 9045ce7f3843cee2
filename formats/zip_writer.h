#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace ballast {

/// A file of a zip archive: `head`, then `data_bytes` from the tensors that `next_piece` gives in turn.
struct ZipEntry {
  std::string name, head;
  int64_t data_bytes = 0;
  std::function<at::Tensor()> next_piece;
};

/// Stores the entries in order, with a fixed time so that equal contents give equal bytes. Atomic.
void write_zip(const std::filesystem::path& path, const std::vector<ZipEntry>& entries);

}  // namespace ballast
