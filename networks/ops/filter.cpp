#include "networks/ops/filter.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/conv_transpose2d.h>
#include <ATen/ops/convolution_backward.h>

#include "networks/ops/launch.h"
#include "networks/ops/product.h"
#include "networks/ops/simd/kernels.h"
#include "networks/ops/winograd.h"
#include "networks/torch_internals.h"

namespace ballast {
namespace {

at::Tensor arranged(const at::Tensor& weight, at::ScalarType dtype) {
  return weight.to(dtype).contiguous(at::MemoryFormat::ChannelsLast);
}

at::Tensor convolve(const at::Tensor& x, const at::Tensor& weight, int64_t stride) {
  const auto images = channels_first(x.contiguous().to(weight.scalar_type()));
  return channels_last(at::conv2d(images, weight, {}, stride, 1)).contiguous().to(x.scalar_type());
}

at::Tensor convolve_transposed(const at::Tensor& x, const at::Tensor& weight, at::IntArrayRef extra) {
  return channels_last(at::conv_transpose2d(channels_first(x.contiguous()), weight, {}, 2, 1, extra))
      .contiguous();
}

/// The channels that a map or weight lacks for the fast kernels.
int64_t shortfall(const at::Tensor& tensor, int64_t axis) {
  const int64_t multiple = tensor.is_cuda() ? 8 : vector_kernels().lanes;
  return (multiple - tensor.size(axis) % multiple) % multiple;
}

at::Tensor widen(const at::Tensor& x, int64_t more) {
  return more == 0 ? x : at::constant_pad_nd(x, {0, more}).contiguous();
}

at::Tensor enlarged(const at::Tensor& x, Resample how) {
  return how == Resample::kNone ? x
                                : fill_from(source_of(readable(x), how), new_resampled(x, how, x.size(3)));
}

class Pointwise final : public Filter {
 public:
  Pointwise(const at::Tensor& weight, at::ScalarType dtype) : weight_(weight.flatten(1).to(dtype)) {}
  [[nodiscard]] at::Tensor apply(const at::Tensor& x) const override { return product(x, weight_.t()); }
  [[nodiscard]] at::Tensor adjoint(const at::Tensor& dy, at::IntArrayRef) const override {
    return product(dy, weight_);
  }

 private:
  at::Tensor weight_;
};

class Direct final : public Filter {
 public:
  Direct(const at::Tensor& weight, at::ScalarType dtype)
      : weight_(arranged(weight, dtype)), mirrored_(arranged(mirrored(weight), dtype)) {}
  [[nodiscard]] at::Tensor apply(const at::Tensor& x) const override { return convolve(x, weight_, 1); }
  [[nodiscard]] at::Tensor adjoint(const at::Tensor& dy, at::IntArrayRef) const override {
    return convolve(dy, mirrored_, 1);
  }

 private:
  at::Tensor weight_, mirrored_;
};

class Strided final : public Filter {
 public:
  Strided(const at::Tensor& weight, at::ScalarType dtype) : weight_(arranged(weight, dtype)) {}
  [[nodiscard]] at::Tensor apply(const at::Tensor& x) const override { return convolve(x, weight_, 2); }
  [[nodiscard]] at::Tensor adjoint(const at::Tensor& dy, at::IntArrayRef shape) const override {
    return convolve_transposed(dy, weight_, {1 - shape[1] % 2, 1 - shape[2] % 2});
  }

 private:
  at::Tensor weight_;
};

/// Nearest enlargement and a 3x3 are one transposed 4x4 of stride two, at 4/9 of the work.
class Enlarging final : public Filter {
 public:
  Enlarging(const at::Tensor& weight, at::ScalarType dtype) {
    const auto shifted = [flipped = mirrored(weight)](int64_t x, int64_t y) {
      return at::constant_pad_nd(flipped, {x, 1 - x, y, 1 - y});
    };
    weight_ = arranged(shifted(0, 0) + shifted(0, 1) + shifted(1, 0) + shifted(1, 1), dtype);
  }
  [[nodiscard]] at::Tensor apply(const at::Tensor& x) const override {
    return convolve_transposed(x, weight_, 0);
  }
  [[nodiscard]] at::Tensor adjoint(const at::Tensor& dy, at::IntArrayRef) const override {
    return convolve(dy, weight_, 2);
  }

 private:
  at::Tensor weight_;
};

class Tiled final : public Filter {
 public:
  Tiled(const at::Tensor& weight, Resample how) : forward_(weight), backward_(mirrored(weight)), how_(how) {}
  [[nodiscard]] at::Tensor apply(const at::Tensor& x) const override { return forward_(enlarged(x, how_)); }
  [[nodiscard]] at::Tensor adjoint(const at::Tensor& dy, at::IntArrayRef shape) const override {
    const auto dx = backward_(dy);
    return how_ == Resample::kNone ? dx : fill_from(adjoint_source(dx, how_), dx.new_empty(shape));
  }

 private:
  Winograd forward_, backward_;
  Resample how_;
};

/// Widens the thin side of a stem or head with zeros, to what the fast kernels need.
class Padded final : public Filter {
 public:
  Padded(std::shared_ptr<const Filter> wide, int64_t more_inputs, int64_t more_outputs)
      : wide_(std::move(wide)), more_inputs_(more_inputs), more_outputs_(more_outputs) {}
  [[nodiscard]] at::Tensor apply(const at::Tensor& x) const override {
    return widen(wide_->apply(widen(x, more_inputs_)), -more_outputs_);
  }
  [[nodiscard]] at::Tensor adjoint(const at::Tensor& dy, at::IntArrayRef shape) const override {
    const auto dx =
        wide_->adjoint(widen(dy, more_outputs_), {shape[0], shape[1], shape[2], shape[3] + more_inputs_});
    return widen(dx, -more_inputs_);
  }

 private:
  std::shared_ptr<const Filter> wide_;
  int64_t more_inputs_, more_outputs_;
};

}  // namespace

std::shared_ptr<const Filter> freeze_filter(const at::Tensor& weight, Resample how,
                                            const Placement& placement) {
  const auto dtype = placement.dtype();
  if (weight.size(2) == 1) return std::make_shared<Pointwise>(weight, dtype);
  const int64_t more_outputs = shortfall(weight, 0), more_inputs = shortfall(weight, 1);
  if (more_inputs + more_outputs > 0) {
    const auto wide = at::constant_pad_nd(weight, {0, 0, 0, 0, 0, more_inputs, 0, more_outputs});
    return std::make_shared<Padded>(freeze_filter(wide, how, placement), more_inputs, more_outputs);
  }
  if (how == Resample::kHalve) return std::make_shared<Strided>(weight, dtype);
  // Without AMX, bfloat16 at most doubles the rate of multiplication, which is less than Winograd gains.
  if (weight.is_cpu() && placement.precision == at::kBFloat16 && how == Resample::kNone && has_amx())
    return std::make_shared<Direct>(weight, at::kBFloat16);
  if (weight.is_cpu()) return std::make_shared<Tiled>(weight, how);
  if (how == Resample::kDouble) return std::make_shared<Enlarging>(weight, dtype);
  return std::make_shared<Direct>(weight, dtype);
}

at::Tensor weight_gradient(const at::Tensor& weight, Resample how, const at::Tensor& x,
                           const at::Tensor& dy) {
  if (weight.size(2) == 1) return product(dy.flatten(0, 2).t(), x.flatten(0, 2)).view_as(weight);
  if (how == Resample::kHalve) {
    return std::get<1>(at::convolution_backward(channels_first(dy), channels_first(x), weight, {}, {2, 2},
                                                {1, 1}, {1, 1}, false, {0, 0}, 1, {false, true, false}));
  }
  return winograd_weight_gradient(enlarged(widen(x, shortfall(x, 3)), how), widen(dy, shortfall(dy, 3)))
      .narrow(0, 0, weight.size(0))
      .narrow(1, 0, weight.size(1));
}

}  // namespace ballast
