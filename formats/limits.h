#pragma once

#include <cstdint>

/// Bounds on input, far above real use, that turn a nonsensical file into a quick refusal.
/// docs/inputs.md lists them.
namespace ballast::limits {

inline constexpr int64_t kImageSide = 1 << 15;
inline constexpr int64_t kImagePixels = 1 << 27;
inline constexpr int64_t kDimensions = 32;
inline constexpr int64_t kElements = int64_t{1} << 40;         ///< Of one array or tensor.
inline constexpr int64_t kWholeArrayBytes = int64_t{1} << 34;  ///< Of an array that is not streamed.
inline constexpr int64_t kWholeFileBytes = 1 << 30;            ///< Of an image file or a safetensors header.
inline constexpr int64_t kNesting = 64;                        ///< Of folders, and of a checkpoint's dicts.
inline constexpr int64_t kPickleValues = 1 << 23;
inline constexpr int64_t kNpzArrays = 1024;

}  // namespace ballast::limits
