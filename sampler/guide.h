#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <span>
#include <vector>

namespace ballast {

/// What the samples should show: int64 [N] labels, and any tensors with a sample to a row.
struct Condition {
  at::Tensor labels;
  std::span<const at::Tensor> tensors;
};

/// log P(condition | image) for each sample, up to a constant, and its gradient at the image. Both are
/// float32, and the gradient has its true size, however small.
struct Appraisal {
  at::Tensor value, gradient;
};

/// Takes float32 [N, C, H, W] images and float32 [N] timesteps.
using Guide = std::function<Appraisal(const at::Tensor& images, const at::Tensor& timesteps,
                                      const Condition& condition)>;

/// Maps images and timesteps to differentiable float32 [N, classes] logits.
using Logits = std::function<at::Tensor(const at::Tensor& images, const at::Tensor& timesteps)>;
/// A differentiable map of float32 [N, C, H, W] tensors, such as a latent's decoder.
using ImageMap = std::function<at::Tensor(const at::Tensor&)>;
/// Gives differentiable float32 [N] values of log P.
using Objective = std::function<at::Tensor(const at::Tensor& images, const Condition& condition)>;

/// `by_entropy` is ED-DPM (Li et al., 2022): the gradient times ln(classes) / the prediction's entropy.
Guide classifier_guide(Logits classifier, bool by_entropy = false);

/// The backward pass runs at `gain` times the true size, for an objective with parts in half precision.
Guide objective_guide(Objective objective, double gain = 1);

struct GuideTerm {
  Guide guide;
  double weight = 1;
  size_t tensors = 0;  ///< How many of the condition's tensors are this term's, after those of earlier terms.
};
Guide weighted_sum(std::vector<GuideTerm> terms);

/// `guide` looks at what `map` makes of the images.
Guide seen_through(ImageMap map, Guide guide);

/// TFG's smoothing: the log of the mean of P over offsets to the images. The offsets, [N, draws, C, H, W],
/// follow the guide's own tensors.
Guide smoothed(Guide guide);

/// [N] values, or one, shaped to multiply [N, C, H, W] tensors.
inline at::Tensor per_sample(const at::Tensor& values) { return values.reshape({-1, 1, 1, 1}); }

/// Like `pull_back`, but each sample's cotangent travels at a fixed size that is undone in float32
/// afterwards. A confident classifier's gradient would otherwise underflow in half precision, and the filter
/// would blow up what was left.
at::Tensor pull_back_scaled(const at::Tensor& output, const at::Tensor& cotangent, const at::Tensor& input);

}  // namespace ballast
