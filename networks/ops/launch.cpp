#include "networks/ops/launch.h"

namespace ballast {
namespace {

int size(const at::Tensor& tensor, int dimension) { return static_cast<int>(tensor.size(dimension)); }

}  // namespace

const Backend& backend_for(const at::Tensor& values) {
  return values.is_cuda() ? cuda_backend(values.scalar_type()) : cpu_backend();
}

Map map_of(const at::Tensor& values) {
  const int height = size(values, 1), width = size(values, 2), channels = size(values, 3);
  return {size(values, 0), height, width, channels, backend_for(values).chunks(height, width, channels)};
}

Sums sums_of(const at::Tensor& sums) { return {sums.data_ptr<float>(), size(sums, 1), size(sums, 3)}; }

at::Tensor new_sums(const at::Tensor& values) {
  const Map map = map_of(values);
  return values.new_empty({map.batch, map.chunks, 2, map.channels}, at::kFloat);
}

at::Tensor readable(const at::Tensor& values) {
  if (!values.defined()) return values;
  const int64_t pixel = values.stride(2), row = pixel * values.size(2);
  const bool regular = values.stride(3) == 1 && pixel >= values.size(3) && values.stride(1) == row &&
                       values.stride(0) == row * values.size(1);
  return regular ? values : values.contiguous();
}

Source source_of(const at::Tensor& values, Resample how) {
  if (!values.defined()) return {};
  // The stride of a dimension of size one is arbitrary, so a dense map's is not asked for.
  const int stride = values.is_contiguous() ? size(values, 3) : static_cast<int>(values.stride(2));
  Source source{values.const_data_ptr(), size(values, 1), size(values, 2), stride};
  if (how == Resample::kHalve) source.gain = 0.25F;
  if (how != Resample::kNone) source.read = how == Resample::kHalve ? Read::kSummed : Read::kRepeated;
  return source;
}

Source adjoint_source(const at::Tensor& gradient, Resample how) {
  Source source = source_of(gradient, how);
  if (how != Resample::kNone) source.read = how == Resample::kHalve ? Read::kRepeated : Read::kSummed;
  return source;
}

at::Tensor new_resampled(const at::Tensor& values, Resample how, int64_t channels) {
  const auto resized = [how](int64_t side) {
    return how == Resample::kNone ? side : how == Resample::kHalve ? side / 2 : side * 2;
  };
  return values.new_empty({values.size(0), resized(values.size(1)), resized(values.size(2)), channels});
}

at::Tensor fill_from(const Source& source, at::Tensor out) {
  backend_for(out).add({.map = map_of(out), .residual = source, .out = out.data_ptr()});
  return out;
}

}  // namespace ballast
