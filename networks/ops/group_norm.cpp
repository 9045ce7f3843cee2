#include "networks/ops/group_norm.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/group_norm.h>
#include <ATen/ops/silu.h>

#include <algorithm>

#include "networks/ops/launch.h"
#include "networks/ops/pullback.h"

namespace ballast {
namespace {

/// A [N, kPlanes, C] table, from `first_channel` on.
Table table_of(const at::Tensor& table, int64_t first_channel = 0) {
  return {table.data_ptr<float>() + first_channel, kPlanes, static_cast<int>(table.size(2))};
}

/// One row per sample, or one for all.
Table rows_of(const at::Tensor& rows) {
  if (!rows.defined()) return {};
  return {rows.data_ptr<float>(), 1, rows.dim() == 1 ? 0 : static_cast<int>(rows.stride(0))};
}

GroupSums group_sums(const Tensors& sums, const at::Tensor& part) {
  const Map map = map_of(part);
  return {sums_of(sums[0]), sums.size() > 1 ? sums_of(sums[1]) : Sums{}, map.batch, map.height * map.width};
}

at::Tensor measure(const at::Tensor& values) {
  auto sums = new_sums(values);
  backend_for(values).add({.map = map_of(values), .x = values.const_data_ptr(), .sums = sums_of(sums)});
  return sums;
}

/// The gradients of the parts, from that of the output and those of the parts' aliases in `incoming`. It
/// leaves its own sums in `sums`. The activation is computed again from the parts, which costs less than
/// storing it.
Tensors gradient(const Tensors& parts, const at::Tensor& table, bool silu, Resample how, Tensors incoming,
                 Tensors& sums) {
  if (!incoming[0].defined()) return {incoming.begin() + 1, incoming.end()};
  for (auto& tensor : incoming) tensor = readable(tensor);
  const Backend& backend = backend_for(parts[0]);
  Tensors result;
  std::vector<GradientJob> jobs;
  int64_t first = 0;
  for (size_t i = 0; i < parts.size(); first += parts[i++].size(3)) {
    sums.push_back(new_sums(parts[i]));
    result.push_back(at::empty_like(parts[i]));
    jobs.push_back({.map = map_of(parts[i]),
                    .x = parts[i].const_data_ptr(),
                    .dy = adjoint_source(incoming[0].narrow(3, first, parts[i].size(3)), how),
                    .carried = source_of(incoming[i + 1]),
                    .table = table_of(table, first),
                    .silu = silu,
                    .sums = sums_of(sums[i]),
                    .dx = result[i].data_ptr()});
    backend.gradient_sums(jobs[i]);
  }
  backend.gradient_statistics({group_sums(sums, parts[0]), table_of(table)});
  for (const auto& job : jobs) backend.gradient(job);
  return result;
}

/// [N, C] each: the first and the second sum of the parts' channels.
Tensors totals(const Tensors& sums) {
  Tensors parts;
  for (const auto& part : sums) parts.push_back(part.sum(1));
  return at::cat(parts, 2).unbind(1);
}

/// The gradients of `parameters`, which are gamma, beta, the offset and the modulation. All follow from sums
/// that the passes have made: of x, and of dz and dz * x.
Tensors parameter_gradients(const Tensors& parameters, const at::Tensor& table, const Tensors& forward_sums,
                            const Tensors& backward_sums, int64_t pixels) {
  const auto &gamma = parameters[0], &beta = parameters[1], &offset = parameters[2],
             &modulation = parameters[3];
  const Tensors planes = table.unbind(1), backward = totals(backward_sums);
  const auto &of_shift = backward[0],
             of_scale = (backward[1] - planes[kCentre] * of_shift) * planes[kInverseDeviation];
  const auto gain = modulation.defined() ? 1 + modulation.narrow(1, 0, gamma.size(0)) : gamma.new_ones({});
  Tensors result{(gain * of_scale).sum(0), (gain * of_shift).sum(0)};
  if (offset.defined()) {
    const auto each =
        planes[kScale] * of_shift + planes[kFactor] * totals(forward_sums)[0] + planes[kOffset] * pixels;
    result.push_back(each.sum_to_size(offset.sizes()));
  }
  if (modulation.defined()) result.push_back(at::cat({gamma * of_scale + beta * of_shift, of_shift}, 1));
  return result;
}

}  // namespace

GroupNorm::GroupNorm(const Weights& weights, int64_t channels, float epsilon)
    : gamma_(weights.take("weight", channels)),
      beta_(weights.take("bias", channels)),
      epsilon_(epsilon),
      placement_(weights.placement()) {}

at::Tensor GroupNorm::operator()(std::span<Features> parts, const NormOptions& options) const {
  return placement_.fused() ? placement_.stored(fused(parts, options)) : plain(parts, options);
}

at::Tensor GroupNorm::plain(std::span<const Features> parts, const NormOptions& options) const {
  const auto per_channel = [](const at::Tensor& rows) { return rows.reshape({-1, 1, 1, rows.size(-1)}); };
  auto x =
      (parts.size() == 1 ? parts[0].values : at::cat({parts[0].values, parts[1].values}, 3)).to(at::kFloat);
  if (options.offset.defined()) x = x + per_channel(options.offset);
  x = channels_last(at::group_norm(channels_first(x).contiguous(), kGroups, gamma_, beta_, epsilon_));
  if (options.modulation.defined()) {
    const auto halves = options.modulation.chunk(2, 1);
    x = x * (1 + per_channel(halves[0])) + per_channel(halves[1]);
  }
  return resample(options.silu ? at::silu(x) : x, options.resample).to(parts[0].values.scalar_type());
}

at::Tensor GroupNorm::fused(std::span<Features> parts, const NormOptions& options) const {
  Tensors inputs, values, sums;
  for (auto& part : parts) {
    inputs.push_back(part.values);
    values.push_back(part.values.detach().contiguous());
    if (!part.sums.defined()) part.sums = measure(values.back());
    sums.push_back(part.sums);
  }
  const Backend& backend = backend_for(values[0]);
  const int64_t channels = gamma_.size(0);
  const auto table = gamma_.new_empty({values[0].size(0), kPlanes, channels});
  backend.statistics({group_sums(sums, values[0]), epsilon_, gamma_.data_ptr<float>(),
                      beta_.data_ptr<float>(), rows_of(options.offset), rows_of(options.modulation),
                      table_of(table)});

  Tensors outputs{new_resampled(values[0], options.resample, channels)};
  int64_t first = 0;
  for (const auto& part : values) {
    const auto out = outputs[0].narrow(3, first, part.size(3));
    backend.normalize({map_of(out), source_of(part, options.resample), table_of(table, first), options.silu,
                       out.data_ptr(), static_cast<int>(channels)});
    first += part.size(3);
    outputs.push_back(part);
  }
  Tensors learned;
  if (gamma_.requires_grad()) learned = {gamma_, beta_, options.offset, options.modulation};
  std::ranges::copy_if(learned, std::back_inserter(inputs), &at::Tensor::defined);
  const auto pullback = [=, count = inputs.size(), silu = options.silu,
                         how = options.resample](const Tensors& incoming) {
    Tensors backward_sums, result = gradient(values, table, silu, how, incoming, backward_sums);
    if (!learned.empty() && incoming[0].defined()) {
      std::ranges::copy(
          parameter_gradients(learned, table, sums, backward_sums, values[0].size(1) * values[0].size(2)),
          std::back_inserter(result));
    }
    result.resize(count);
    return result;
  };
  outputs = with_pullback(inputs, std::move(outputs), pullback);
  for (size_t i = 0; i < parts.size(); ++i) parts[i].values = outputs[i + 1];
  return outputs[0];
}

}  // namespace ballast
