#include "harness/train/chance.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "cluster/stop.h"
#include "sampler/noise.h"

namespace ballast {
namespace {

Words words_of(const Chance& chance, Purpose purpose, int64_t j) {
  return philox({{static_cast<uint32_t>(j), static_cast<uint32_t>(chance.step),
                  static_cast<uint32_t>(chance.position), static_cast<uint32_t>(purpose)}},
                chance.seed);
}

/// `draw` gives elements 4j to 4j + 3.
template <class DrawFour>
void fill(const at::Tensor& values, const DrawFour& draw) {
  auto* data = values.data_ptr<float>();
  const int64_t count = values.numel();
  at::parallel_for(0, (count + 3) / 4, 4096, [&](int64_t begin, int64_t end) {
    for (int64_t j = begin; j < end; ++j) {
      float four[4];
      draw(j, four);
      std::copy_n(four, std::min<int64_t>(4, count - 4 * j), data + 4 * j);
    }
  });
}

/// `weight` is the shape of the layer's weight.
bool starts_at_zero(const std::string& layer, const std::vector<int64_t>& weight) {
  return layer.ends_with("out_layers.3") || layer.ends_with("proj_out") ||
         (layer.starts_with("out.") && weight.size() == 4);
}

void initialize(const at::Tensor& values, const std::string& name, const Layout& layout,
                const Chance& chance) {
  if (name == "label_emb.weight") return chance.fill_normal(values, Purpose::kWeights);
  if (name.ends_with("positional_embedding")) {
    chance.fill_normal(values, Purpose::kWeights);
    values.div_(std::sqrt(values.size(0)));
    return;
  }
  const std::string layer = name.substr(0, name.rfind('.'));
  const auto& weight = layout.at(layer + ".weight");
  if (const bool is_norm = weight.size() == 1; is_norm) {
    values.fill_(name.ends_with("weight") ? 1 : 0);
  } else if (!starts_at_zero(layer, weight)) {
    chance.fill_uniform(values, Purpose::kWeights);
    values.div_(std::sqrt(c10::multiply_integers(at::IntArrayRef(weight).slice(1))));
  }
}

}  // namespace

uint64_t Chance::bits(Purpose purpose, int64_t j) const {
  const Words words = words_of(*this, purpose, j);
  return uint64_t{words.w[1]} << 32 | words.w[0];
}

int64_t Chance::below(int64_t count, Purpose purpose, int64_t j) const {
  return static_cast<int64_t>(bits(purpose, j) % count);
}

bool Chance::happens(double probability, Purpose purpose) const {
  return words_of(*this, purpose, 0).w[0] < std::ldexp(probability, 32);
}

void Chance::fill_normal(const at::Tensor& values, Purpose purpose) const {
  const Draw draw{seed, static_cast<uint32_t>(step), static_cast<uint32_t>(purpose)};
  fill(values, [&](int64_t j, float (&four)[4]) { draw.normals(position, j, four); });
}

void Chance::fill_uniform(const at::Tensor& values, Purpose purpose) const {
  fill(values, [&](int64_t j, float (&four)[4]) {
    std::ranges::transform(words_of(*this, purpose, j).w, four, [](uint32_t word) {
      return static_cast<float>(((word >> 9) + 0.5) / (1 << 22) - 1);
    });
  });
}

std::vector<int64_t> shuffled(int64_t count, uint64_t seed, int64_t epoch) {
  std::vector<int64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  // Not std::shuffle, which differs between C++ libraries.
  const Chance chance{seed, epoch};
  for (int64_t last = count - 1; last > 0; --last)
    std::swap(order[last], order[chance.below(last + 1, Purpose::kOrder, last)]);
  return order;
}

Dropout make_dropout(double rate, const std::vector<uint64_t>& seeds, at::Device device) {
  if (rate == 0) return {};
  // Masks are as large as the maps, so the device's own generator draws them: one for each example.
  std::vector<at::Generator> generators;
  for (const uint64_t seed : seeds)
    generators.emplace_back(at::globalContext().defaultGenerator(device).clone()).set_current_seed(seed);
  return [rate, generators](const at::Tensor& map) {
    const auto kept = map.new_empty(map.sizes(), at::kBool);
    for (int64_t i = 0; i < map.size(0); ++i) kept[i].bernoulli_(1 - rate, generators[i]);
    return map.mul(kept).div(1 - rate);
  };
}

StateDict initial_weights(const Layout& layout, uint64_t seed) {
  StateDict state;
  for (const auto& [name, shape] : layout) {
    pulse();
    const Chance chance{seed, 0, std::ssize(state)};
    initialize(state[name] = at::zeros(shape), name, layout, chance);
  }
  return state;
}

}  // namespace ballast
