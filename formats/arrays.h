#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace ballast {

/// The whole array of an npy file.
at::Tensor read_npy(const std::filesystem::path& path);

/// Those of the arrays `names` that an npz file holds, each read whole. Empty if `path` is no npz file.
std::map<std::string, at::Tensor> read_npz(const std::filesystem::path& path,
                                           const std::vector<std::string>& names);

}  // namespace ballast
