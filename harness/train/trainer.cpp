#include "harness/train/trainer.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/scalar_tensor.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros.h>
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "cluster/stop.h"

namespace ballast {
namespace {

// ADM's loss scaling.
constexpr double kDenoiserLogScale = 20, kClassifierLogScale = 16, kLogScaleGrowth = 1e-3;

/// What a rank adds to a step besides its gradient. The objective's columns come first.
enum Tally { kLoss, kSecondTerm, kStops, kTallies };

bool ignores_rank_count(const Recipe& recipe, at::Device device) {
  return device.is_cpu() || recipe.deterministic;
}

}  // namespace

int64_t choose_microbatch(const Recipe& recipe, at::Device device, int ranks) {
  if (recipe.microbatch > 0) return std::min(recipe.microbatch, recipe.batch);
  const auto share = [&](int64_t parts) { return (recipe.batch + parts - 1) / parts; };
  if (!ignores_rank_count(recipe, device)) return share(ranks);
  // Enough parts for a few ranks, and on a CPU, maps that stay in the cache.
  constexpr int64_t kFewestParts = 4, kCpuPixels = 1 << 14;
  const int64_t side = recipe.network.config.image_size;
  const auto cached =
      static_cast<int64_t>(std::bit_floor<uint64_t>(std::max<int64_t>(kCpuPixels / (side * side), 1)));
  return device.is_cpu() ? std::min(share(kFewestParts), cached) : share(kFewestParts);
}

Trainer::Trainer(Job& job, const Recipe& recipe, const Dataset& data)
    : job_(job),
      recipe_(recipe),
      objective_(recipe, job.device()),
      optimizer_(recipe.optimizer, recipe.layout(), job.device()),
      microbatch_(choose_microbatch(recipe, job.device(), job.world.size())),
      positions_(job.part_of(recipe.batch, microbatch_)),
      log_scale_(recipe.is_denoiser() ? kDenoiserLogScale : kClassifierLogScale),
      history_(at::empty({0, std::ssize(columns())})),
      stream_(data, recipe) {
  if (ignores_rank_count(recipe, job.device())) exact_sum_ = optimizer_.gradient().to(at::kDouble);
}

std::vector<std::string> Trainer::columns() const {
  auto names = objective_.names();
  names.emplace_back("gradient_norm");
  return names;
}

StateDict Trainer::state() const {
  StateDict state = optimizer_.state();
  state["progress.history"] = history();
  state["progress.log_scale"] = at::scalar_tensor(log_scale_, at::kDouble);
  return state;
}

void Trainer::restore(const StateDict& saved) {
  for (const auto& [name, tensor] : optimizer_.state()) tensor.copy_(saved.at(name));
  history_ = saved.at("progress.history").clone();
  done_ = history_.size(0);
  log_scale_ = saved.at("progress.log_scale").item<double>();
}

Examples Trainer::next_examples() {
  const auto read = [this](int64_t step) { return stream_.draw(step, positions_.first, positions_.second); };
  Examples examples = ahead_.valid() ? ahead_.get() : read(done_);
  if (done_ + 1 < recipe_.optimizer.steps) ahead_ = std::async(std::launch::async, read, done_ + 1);
  return examples;
}

/// Leaves this rank's part of the scaled gradient in `exact_sum_`, or else in the optimiser. Returns its
/// tallies.
at::Tensor Trainer::differentiate(const Examples& examples, double scale) {
  const at::Tensor& gradient = optimizer_.gradient();
  const auto terms_of =
      objective_.with(Weights(optimizer_.leaves(), {job_.device(), recipe_.precision, /*frozen=*/false}));
  const auto tallies = gradient.new_zeros(kTallies, at::kDouble);
  gradient.zero_();
  if (exact_sum_.defined()) exact_sum_.zero_();
  for (int64_t first = 0; first < examples.size(); first += microbatch_) {
    pulse();
    if (stop_requested()) {
      tallies[kStops].fill_(1);
      break;
    }
    const auto terms = terms_of(examples.slice(first, microbatch_, job_.device()));
    terms.select(1, kLoss).sum().mul(scale / static_cast<double>(recipe_.batch)).backward();
    tallies.narrow(0, 0, kStops).add_(terms.detach().sum(0, false, at::kDouble));
    if (!exact_sum_.defined()) continue;
    exact_sum_.add_(gradient);
    gradient.zero_();
  }
  return tallies;
}

at::Tensor Trainer::differentiate_within_memory(const Examples& examples, double scale) {
  for (;;) {
    try {
      return differentiate(examples, scale);
    } catch (const c10::OutOfMemoryError&) {
      if (microbatch_ == 1 || exact_sum_.defined()) {
        throw std::runtime_error(
            fmt::format("out of GPU memory at a microbatch of {}; {}", microbatch_,
                        microbatch_ == 1 ? "this network needs a larger GPU" : "give a smaller one"));
      }
    }
    microbatch_ = (microbatch_ + 1) / 2;
    job_.say(fmt::format("note: out of GPU memory; trying a microbatch of {}", microbatch_));
  }
}

void Trainer::step() {
  const Examples examples = next_examples();
  const bool scaled = recipe_.precision == at::kHalf;
  // An overflow repeats the step at half the scale, so that no batch is passed over.
  for (;; log_scale_ -= 1) {
    const double scale = scaled ? std::exp2(std::floor(log_scale_)) : 1;
    const auto tallies = differentiate_within_memory(examples, scale);
    job_.collectives.sum(tallies);
    if (tallies[kStops].item<double>() > 0) throw Stopped();
    job_.collectives.sum(exact_sum_.defined() ? exact_sum_ : optimizer_.gradient());
    if (exact_sum_.defined()) optimizer_.gradient().copy_(exact_sum_);

    if (const double norm = optimizer_.update(done_, scale); std::isfinite(norm)) {
      if (scaled) log_scale_ += kLogScaleGrowth;
      return record(at::cat({tallies.narrow(0, 0, kStops).cpu().div(recipe_.batch), at::tensor(norm)}));
    }
    if (scale <= 1) {
      throw std::runtime_error(
          fmt::format("training diverged: the gradient of step {} is not finite. Try a lower learning_rate{}",
                      done_ + 1, scaled ? ", or precision=bfloat16" : ""));
    }
  }
}

void Trainer::record(const at::Tensor& row) {
  if (done_ == history_.size(0)) history_ = at::cat({history_, at::zeros({done_ + 1, history_.size(1)})});
  history_[done_++].copy_(row);
}

}  // namespace ballast
