#pragma once

#include <filesystem>

#include "formats/checkpoint.h"

namespace ballast {

/// Writes what `torch.save` would for a dict of tensors, so that `torch.load(weights_only=True)` reads it.
/// The tensors may be on any device, and come to the CPU one at a time. Atomic.
void write_checkpoint(const std::filesystem::path& path, const StateDict& state);

}  // namespace ballast
