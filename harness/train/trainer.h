#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <future>
#include <string>
#include <vector>

#include "harness/run/job.h"
#include "harness/train/examples.h"
#include "harness/train/objective.h"
#include "harness/train/optimizer.h"

namespace ballast {

int64_t choose_microbatch(const Recipe& recipe, at::Device device, int ranks);

/// One rank's part in data-parallel training. Every rank holds the same state and makes the same update.
class Trainer {
 public:
  /// `recipe.precision` is decided. The weights are zero until `start_from` or `restore`.
  Trainer(Job& job, const Recipe& recipe, const Dataset& data);

  void start_from(const StateDict& weights) { optimizer_.start_from(weights); }
  /// All that a run continues from. Not a copy.
  [[nodiscard]] StateDict state() const;
  void restore(const StateDict& saved);

  /// Collective. Makes the next step. If any rank is asked to stop, all throw `Stopped`. Whatever it throws,
  /// the state is that of the last whole step.
  void step();

  [[nodiscard]] int64_t steps_done() const { return done_; }
  [[nodiscard]] int64_t microbatch() const { return microbatch_; }
  [[nodiscard]] const StateDict& weights() const { return optimizer_.result(); }
  /// float32 [steps done, columns]: each step's means over its batch, and its gradient's norm.
  [[nodiscard]] at::Tensor history() const { return history_.narrow(0, 0, done_); }
  [[nodiscard]] std::vector<std::string> columns() const;

 private:
  Examples next_examples();
  at::Tensor differentiate(const Examples& examples, double scale);
  at::Tensor differentiate_within_memory(const Examples& examples, double scale);
  void record(const at::Tensor& row);

  Job& job_;
  const Recipe& recipe_;
  TrainingObjective objective_;
  Optimizer optimizer_;
  /// Where the result is not to depend on the rank count, the microbatches' gradients are added up here, in
  /// float64.
  at::Tensor exact_sum_;
  int64_t microbatch_;
  std::pair<int64_t, int64_t> positions_;  ///< This rank's, in every batch.

  int64_t done_ = 0;
  double log_scale_;  ///< fp16's loss scale, as a power of two.
  at::Tensor history_;

  ExampleStream stream_;
  std::future<Examples> ahead_;  ///< The next step's, read while this one computes.
};

}  // namespace ballast
