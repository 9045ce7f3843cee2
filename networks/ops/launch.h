// Describes tensors to a back end, for the fused forms of the ops.
#pragma once

#include <ATen/core/Tensor.h>

#include "networks/ops/backend.h"
#include "networks/ops/features.h"

namespace ballast {

const Backend& backend_for(const at::Tensor& values);

Map map_of(const at::Tensor& values);
Sums sums_of(const at::Tensor& sums);
at::Tensor new_sums(const at::Tensor& values);

/// `values` itself if it is dense or a slice of the channels of a dense map; otherwise a dense copy.
at::Tensor readable(const at::Tensor& values);

/// Reads a readable map, which may be undefined, resampled. `adjoint_source` applies the transpose instead.
Source source_of(const at::Tensor& values, Resample how = Resample::kNone);
Source adjoint_source(const at::Tensor& gradient, Resample how);

/// An empty map of the size that resampling `values` gives, with `channels` channels.
at::Tensor new_resampled(const at::Tensor& values, Resample how, int64_t channels);

/// Fills `out` from `source`, and returns it.
at::Tensor fill_from(const Source& source, at::Tensor out);

}  // namespace ballast
