#include "networks/ops/features.h"

#include <ATen/ops/avg_pool2d.h>
#include <ATen/ops/upsample_nearest2d.h>

namespace ballast {

at::Tensor resample(const at::Tensor& values, Resample how) {
  if (how == Resample::kNone) return values;
  const auto images = channels_first(values);
  return channels_last(how == Resample::kHalve
                           ? at::avg_pool2d(images, 2)
                           : at::upsample_nearest2d(images, {2 * values.size(1), 2 * values.size(2)}))
      .contiguous();
}

}  // namespace ballast
