// Activations on their way between an extractor, the store and all ranks.
#pragma once

#include <cstdint>
#include <filesystem>

#include "formats/image_source.h"
#include "harness/run/job.h"
#include "harness/store/shard.h"
#include "metrics/extractor.h"

namespace ballast {

/// On the CPU.
Arrays to_arrays(const Activations& activations);

/// Collective. Each rank gives its own consecutive samples, or none, and gets all of them on its device.
Activations gather_activations(Job& job, const Arrays& own);

/// Collective. The first `count` samples of a series, of which each rank reads a part.
Activations load_activations(Job& job, const std::filesystem::path& folder, int64_t count);

/// Collective. Each rank extracts a part of `images`, a block at a time, while it decodes the next.
Activations extract_activations(Job& job, ImageSource& images, const Extractor& extractor);

/// Writes them as a series of one file, in place of what the folder held.
void save_activations(const std::filesystem::path& folder, const Activations& activations,
                      const std::string& origin);

}  // namespace ballast
