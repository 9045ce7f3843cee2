#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <memory>

#include "formats/image_source.h"

namespace ballast {

/// ADM's cropping of a uint8 [H, W, C] image to [size, size, C], equal to Pillow's to the byte: halve with a
/// box filter while the short side is at least twice `size`, resize it to `size` bicubically, keep the
/// centre.
at::Tensor center_crop(const at::Tensor& image, int64_t size);

/// The same with the short side resized to `side`, which is at least `size`. `offset` is told by how many
/// pixels an axis is too long, and says how many of them to drop at its start.
at::Tensor resized_crop(const at::Tensor& image, int64_t side, int64_t size,
                        const std::function<int64_t(int axis, int64_t surplus)>& offset);

/// `images` cropped as they are read, in parallel, and with grey ones made RGB as in ADM's batches.
std::unique_ptr<ImageSource> center_cropped(std::unique_ptr<ImageSource> images, int64_t size);

}  // namespace ballast
