// Another method's stylised images, put in the order of a style row's samples.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "formats/image_source.h"

namespace ballast {

/// For each pair of a content and a style, in order, the position of the output whose name holds both of
/// theirs. Names are relative paths. A pair without an output, or with two, is an `InputError`.
std::vector<int64_t> match_pairs(const std::vector<std::string>& outputs,
                                 const std::vector<std::string>& contents,
                                 const std::vector<std::string>& styles);

/// Cropped to `side`. Outputs without telling names, such as an npz or an export, are in that order already.
/// The contents themselves may stand for the outputs, which gives the losses of doing nothing.
std::unique_ptr<ImageSource> open_stylised(const std::filesystem::path& outputs,
                                           const std::filesystem::path& contents,
                                           const std::filesystem::path& styles, int64_t side);

}  // namespace ballast
