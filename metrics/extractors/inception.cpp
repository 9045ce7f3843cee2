#include "metrics/extractors/inception.h"

#include <ATen/Parallel.h>
#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/avg_pool2d.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/max_pool2d.h>
#include <ATen/ops/ones.h>

#include <algorithm>
#include <optional>

#include "formats/error.h"
#include "metrics/extractors/batched.h"
#include "metrics/extractors/inception_stages.h"
#include "networks/layout.h"
#include "networks/torch_internals.h"

namespace ballast {
namespace {

using inception::Pooling;
using inception::Unit;

constexpr int64_t kSide = 299, kClasses = 1008, kSpatialChannels = 7, kGpuBatch = 128;
constexpr std::string_view kSpatialStage = "Mixed_6d.";
constexpr double kNormEpsilon = 1e-3;

/// TensorFlow 1's bilinear resize along one axis: no half-pixel offset, no antialiasing, float32 throughout.
at::Tensor resize_axis(const at::Tensor& x, int64_t axis) {
  const int64_t size = x.size(axis);
  const auto source = at::arange(kSide, x.options().dtype(at::kFloat)) *
                      static_cast<float>(static_cast<double>(size) / kSide);
  const auto below = source.to(at::kLong), above = (below + 1).clamp_max(size - 1);
  const auto fraction =
      (source - below).view(axis == 2 ? std::vector{kSide, int64_t{1}} : std::vector{kSide});
  const auto a = x.index_select(axis, below).to(at::kFloat);
  return x.index_select(axis, above).to(at::kFloat).sub_(a).mul_(fraction).add_(a);
}

/// The largest of each three neighbours, at stride 2. Unlike max_pool2d, it writes no indices.
at::Tensor halve_axis(const at::Tensor& x, int64_t axis) {
  const auto shifted = [&](int64_t by) { return x.slice(axis, by, x.size(axis) - 2 + by, 2); };
  return shifted(0).maximum(shifted(1)).clamp_min_(shifted(2));
}

at::Tensor apply_pool(const at::Tensor& x, Pooling pool) {
  if (pool == Pooling::kAverage) return at::avg_pool2d(x, 3, 1, 1, false, /*count_include_pad=*/false);
  if (pool == Pooling::kMax) return at::max_pool2d(x, 3, 1, 1);
  return pool == Pooling::kMaxHalving ? halve_axis(halve_axis(x, 2), 3) : x;
}

struct FrozenBranch {
  Pooling pool;
  int64_t projected = 0;  ///< The width of its first unit, if that is part of the stage's projection.
  std::vector<FrozenConvolution> units, fork;
};

/// The 1×1 units that open a stage's branches run as one wide `projection`. Averaging commutes with it, so
/// that pool comes after, on far fewer channels.
struct FrozenStage {
  std::optional<FrozenConvolution> projection;
  std::vector<FrozenBranch> branches;
  bool gives_spatial = false;

  [[nodiscard]] at::Tensor operator()(const at::Tensor& x) const {
    const auto projected = projection ? (*projection)(x) : at::Tensor();
    std::vector<at::Tensor> outputs;
    int64_t taken = 0;
    for (const auto& branch : branches) {
      auto y = branch.projected > 0
                   ? apply_pool(projected.narrow(1, taken, branch.projected), branch.pool).relu()
                   : apply_pool(x, branch.pool);
      taken += branch.projected;
      for (const auto& unit : branch.units) y = unit(y);
      for (const auto& unit : branch.fork) outputs.push_back(unit(y));
      if (branch.fork.empty()) outputs.push_back(y);
    }
    return outputs.size() == 1 ? outputs.front() : at::cat(outputs, 1);
  }
};

struct MapSize {
  int64_t channels, side;
};

/// Without tensor cores, cuDNN is a fifth faster with the channels first.
at::MemoryFormat layout_on(at::Device device) {
  return device.is_cuda() ? at::MemoryFormat::Contiguous : at::MemoryFormat::ChannelsLast;
}

/// Folds the batch norms into the convolutions, and notes each tensor that it asks for.
class Freezer {
 public:
  Freezer(const StateDict& state, at::Device device, InceptionOptions options)
      : state_(state), device_(device), options_(options) {}

  /// A stand-in for a tensor that does not fit, so that all such can be named at the end.
  at::Tensor take(const std::string& name, const std::vector<int64_t>& shape) {
    layout_[name] = shape;
    const auto found = state_.find(name);
    const bool fits = found != state_.end() && found->second.sizes() == shape;
    return fits ? found->second.to(at::kDouble) : at::ones(shape, at::kDouble);
  }
  [[nodiscard]] std::string misfit() const { return describe_misfit(state_, layout_); }

  /// Moves `size` from the stage's input to its output.
  FrozenStage freeze(const inception::Stage& stage, MapSize& size) {
    FrozenStage frozen{.gives_spatial = stage.prefix == kSpatialStage};
    std::vector<at::Tensor> weights, biases;
    MapSize output{};
    for (const auto& [units, fork, pool] : stage.branches) {
      auto& branch = frozen.branches.emplace_back(FrozenBranch{pool});
      MapSize now{size.channels, pool == Pooling::kMaxHalving ? (size.side - 1) / 2 : size.side};
      for (const Unit& unit : units) {
        if (&unit == &units.front() && unit.height * unit.width == 1 &&
            (pool == Pooling::kNone || pool == Pooling::kAverage)) {
          auto [weight, bias] = fold(stage.prefix, unit, now.channels);
          weights.push_back(std::move(weight));
          biases.push_back(std::move(bias));
          branch.projected = unit.channels;
        } else {
          branch.units.push_back(freeze(stage.prefix, unit, now));
        }
        now = {unit.channels, unit.padded ? now.side : (now.side - unit.height) / unit.stride + 1};
      }
      for (const Unit& unit : fork) {
        branch.fork.push_back(freeze(stage.prefix, unit, now));
        output.channels += unit.channels;
      }
      output = {output.channels + (fork.empty() ? now.channels : 0), now.side};
    }
    if (!weights.empty()) frozen.projection = place(at::cat(weights), at::cat(biases), {.relu = false}, size);
    size = output;
    return frozen;
  }

 private:
  std::pair<at::Tensor, at::Tensor> fold(const std::string& prefix, const Unit& unit, int64_t inputs) {
    const auto norm = [&](const char* part) {
      return take(prefix + unit.name + ".bn." + part, {unit.channels});
    };
    const auto weight =
        take(prefix + unit.name + ".conv.weight", {unit.channels, inputs, unit.height, unit.width});
    const auto scale = norm("weight") / (norm("running_var") + kNormEpsilon).sqrt();
    return {weight * scale.view({-1, 1, 1, 1}), norm("bias") - norm("running_mean") * scale};
  }

  FrozenConvolution freeze(const std::string& prefix, const Unit& unit, MapSize input) {
    const auto [weight, bias] = fold(prefix, unit, input.channels);
    ConvolutionShape shape{.stride = unit.stride};
    if (unit.padded) shape.padding = {unit.height / 2, unit.width / 2};
    return place(weight, bias, shape, input);
  }

  [[nodiscard]] FrozenConvolution place(const at::Tensor& weight, const at::Tensor& bias,
                                        ConvolutionShape shape, MapSize input) const {
    return freeze_convolution(weight.to(device_, options_.type, false, false, layout_on(device_)),
                              bias.to(device_, options_.type), shape,
                              {options_.batch, input.channels, input.side, input.side});
  }

  const StateDict& state_;
  at::Device device_;
  InceptionOptions options_;
  Layout layout_;
};

class Inception final : public BatchedExtractor {
 public:
  Inception(const StateDict& state, const std::string& source, at::Device device, InceptionOptions options)
      : BatchedExtractor(device, options.batch), options_(options) {
    Freezer freezer(state, device, options);
    MapSize size{3, kSide};
    for (const auto& stage : inception::stages()) stages_.push_back(freezer.freeze(stage, size));
    classes_ = freezer.take("fc.weight", {kClasses, size.channels}).to(device, at::kFloat).t();
    freezer.take("fc.bias", {kClasses});  // The Inception Score is defined without it.
    if (const auto misfit = freezer.misfit(); !misfit.empty()) {
      throw InputError("{} does not hold the FID Inception (weights-inception-2015-12-05):{}", source,
                       misfit);
    }
  }

  [[nodiscard]] std::string name() const override {
    return options_.type == at::kFloat ? "inception"
                                       : fmt::format("inception-{}", c10::getDtypeNames(options_.type).first);
  }

 private:
  [[nodiscard]] Activations forward(const at::Tensor& images) const override {
    auto x = resize_axis(resize_axis(images, 3), 2).sub_(128).div_(128).to(options_.type);
    x = x.expand({-1, 3, -1, -1}).contiguous(layout_on(x.device()));
    Activations result;
    for (const auto& stage : stages_) {
      x = stage(x);
      if (stage.gives_spatial)
        result.spatial = x.slice(1, 0, kSpatialChannels).permute({0, 2, 3, 1}).flatten(1);
    }
    result.pool = x.mean({2, 3}, false, at::kFloat);
    result.logits = result.pool.mm(classes_);
    return result;
  }

  InceptionOptions options_;
  std::vector<FrozenStage> stages_;
  at::Tensor classes_;
};

}  // namespace

std::unique_ptr<Extractor> make_inception(StateDict state, const std::string& source, at::Device device,
                                          InceptionOptions options) {
  std::erase_if(state, [](const auto& entry) { return entry.first.ends_with(".num_batches_tracked"); });
  // On a CPU, few enough images that a layer's output is still in the cache for the next.
  if (options.batch == 0)
    options.batch = device.is_cpu() ? std::clamp(at::get_num_threads(), 2, 16) : kGpuBatch;
  return std::make_unique<Inception>(state, source, device, options);
}

}  // namespace ballast
