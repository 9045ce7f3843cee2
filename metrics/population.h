#pragma once

#include <string_view>

#include "metrics/score.h"

namespace ballast::scoring {

/// `population` on `device`, with float32 activations and float64 statistics; activations of no images become
/// undefined. Whatever cannot be scored is an InputError that names `side`, such as "the reference".
Population checked(Population population, std::string_view side, at::Device device);

/// An InputError if the two sides' features differ in width.
void require_same_widths(const Population& reference, const Population& samples);

/// The rows of a tensor that may be undefined.
inline int64_t rows_of(const at::Tensor& tensor) { return tensor.defined() ? tensor.size(0) : 0; }

}  // namespace ballast::scoring
