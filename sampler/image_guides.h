// Guides whose condition is made of images.
#pragma once

#include <ATen/core/Tensor.h>

#include <functional>

#include "networks/vgg.h"
#include "sampler/guide.h"

namespace ballast {

/// log P = -‖y - measure(image)‖₂, as in DPS. The condition's one tensor is y.
Guide measurement_guide(ImageMap measure);

/// Zeroes the pixels at which `hole`, bool [H, W], is set.
ImageMap masking(const at::Tensor& hole);
/// Averages squares of `factor` pixels a side.
ImageMap shrinking(int64_t factor);

/// Takes images in [-1, 1].
using Perceiver = std::function<Perception(const at::Tensor& images)>;

/// log P = -(λ_c · content loss + λ_s · style loss), the paper's Eqs. 16 and 17. The condition's two tensors
/// are the content image's `Perception::content` and the style image's `Perception::style`.
Guide style_guide(Perceiver perceive, double content_weight, double style_weight);

}  // namespace ballast
