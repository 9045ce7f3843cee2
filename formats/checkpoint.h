#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <map>
#include <string>

namespace ballast {

using StateDict = std::map<std::string, at::Tensor>;

/// Where a network's tensors sit within a file.
struct CheckpointPart {
  std::string key;  ///< Dotted path through nested dicts, such as "ema". Empty: the file's only state dict.
  std::string prefix;  ///< Keeps the names that start with this, such as "module.", and strips it.
};

/// Reads a zip or legacy `torch.save` file or a safetensors file, told apart by their first bytes.
/// The tensors are on the CPU, in their stored types. Nothing that the file names is executed.
StateDict read_checkpoint(const std::filesystem::path& path, const CheckpointPart& part = {});

}  // namespace ballast
