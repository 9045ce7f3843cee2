#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "formats/checkpoint.h"

namespace ballast {

/// The name and shape of every tensor that a network takes.
using Layout = std::map<std::string, std::vector<int64_t>>;

/// Names the first few tensors of `state` that are missing, extra or misshapen. Empty if it fits `layout`.
std::string describe_misfit(const StateDict& state, const Layout& layout);

}  // namespace ballast
