// How often the 95% intervals cover their target, the metric's mean over all trials. Exits 1 unless every
// share is between 90% and 99%.
#include <ATen/Context.h>
#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/rand.h>
#include <ATen/ops/randint.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/randperm.h>
#include <ATen/ops/where.h>
#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include <array>
#include <cmath>

#include "formats/arrays.h"
#include "metrics/interval.h"

namespace ballast {
namespace {

struct Arguments {
  std::string device = "cpu", pool;
  std::vector<int64_t> counts{250, 1000};
  int64_t trials = 1000, references = 2000, width = 2048;
  bool random_labels = false, fid_infinity = false;
};

/// A model: it draws one sample for each label.
struct Source {
  int64_t classes;
  std::function<Activations(const at::Tensor& labels)> draw;
  Activations reference;
};

Activations transform(const Activations& a, const std::function<at::Tensor(const at::Tensor&)>& change) {
  return {change(a.pool), change(a.spatial), change(a.logits)};
}

/// Draws from stored activations without replacement. The first rows are set aside as the reference.
Source stored_source(const Arguments& given, at::Device device) {
  const auto arrays = read_npz(given.pool, {"pool", "spatial", "logits", "labels"});
  const auto all = transform({arrays.at("pool"), arrays.at("spatial"), arrays.at("logits")},
                             [&](const auto& rows) { return rows.to(device); });
  const int64_t classes = all.logits.size(1);
  std::vector<at::Tensor> members;
  members.reserve(classes);
  for (int64_t label = 0; label < classes; ++label) {
    members.push_back((arrays.at("labels").slice(0, given.references) == label).nonzero().flatten() +
                      given.references);
  }
  const auto draw = [=](const at::Tensor& labels) {
    auto chosen = at::empty(labels.sizes(), at::kLong);
    for (int64_t label = 0; label < classes; ++label) {
      chosen.masked_scatter_(labels == label,
                             members[label].index_select(0, at::randperm(members[label].size(0), at::kLong)));
    }
    return transform(all, [&](const auto& rows) { return rows.index_select(0, chosen.to(device)); });
  };
  return {classes, draw,
          transform(all, [&](const auto& rows) { return rows.slice(0, 0, given.references); })};
}

/// Features like Inception's: clustered by class, not negative, of uneven size, with a falling spectrum.
Source simulated_source(const Arguments& given, at::Device device) {
  constexpr int64_t kClasses = 50;
  const int64_t width = given.width;
  const auto spectrum = at::arange(1, width + 1, device).to(at::kFloat).pow(-0.7).unsqueeze(1);
  const auto mixing = at::randn({width, width}, device) * spectrum / spectrum.norm();
  const auto centres = at::randn({kClasses, width}, device);
  const auto draw = [=](const at::Tensor& labels) {
    const auto z = centres.index_select(0, labels.to(device)) + at::randn({labels.size(0), width}, device);
    const auto hidden = z.mm(mixing) * (0.1 * at::randn({labels.size(0), 1}, device)).exp();
    const auto logits =
        z.slice(1, 0, 16).mm(centres.slice(1, 0, 16).t()) - centres.slice(1, 0, 16).square().sum(1) / 2;
    return Activations{hidden.relu() / 2, hidden.slice(1, 0, width - width / 80).neg().relu(), logits};
  };
  return {kClasses, draw, draw(at::randint(kClasses, {given.references}, at::kLong))};
}

/// Two rows that share noise. The first has the reference's distribution, which puts FID at its floor. The
/// second keeps 70% of those samples, blends each with another of its class, and shrinks them.
std::array<Population, 2> draw_rows(const Source& source, int64_t count, bool random_labels) {
  const auto labels = random_labels ? at::randint(source.classes, {count}, at::kLong)
                                    : at::arange(count, at::kLong).remainder(source.classes);
  const auto drawn = source.draw(labels.repeat({3}));
  const auto kept = at::rand({count, 1}, drawn.pool.device()) < 0.7;
  const auto first = transform(drawn, [&](const auto& rows) { return rows.slice(0, 0, count); });
  const auto second = transform(drawn, [&](const auto& rows) {
    const auto thirds = rows.chunk(3);
    return 0.85 * at::where(kept, thirds[0], thirds[1]) + 0.1 * thirds[2];
  });
  const int64_t strata = random_labels ? 0 : source.classes;
  return {Population{first, {}, {}, labels, strata}, Population{second, {}, {}, labels, strata}};
}

/// The intervals of one quantity over the trials.
struct Tally {
  std::vector<Difference> trials;

  [[nodiscard]] double mean(const std::function<double(const Difference&)>& of) const {
    double sum = 0;
    for (const auto& trial : trials) sum += of(trial);
    return sum / static_cast<double>(trials.size());
  }

  /// Prints the target, the share covered, and the claimed standard error over the true one.
  [[nodiscard]] bool report() const {
    const double target = mean([](const auto& t) { return t.value; });
    const double covered = mean([&](const auto& t) { return t.low <= target && target <= t.high; });
    const double claimed = mean([](const auto& t) { return t.standard_error * t.standard_error; });
    const double actual = mean([&](const auto& t) { return (t.value - target) * (t.value - target); });
    const bool good = covered >= 0.90 && covered <= 0.99;
    fmt::print(" | {:9.4f} {:5.1f}%{} {:4.2f}", target, 100 * covered, good ? ' ' : '!',
               std::sqrt(claimed / actual));
    return good;
  }
};

bool calibrate(const Arguments& given) {
  at::manual_seed(0);
  const at::Device device(given.device);
  const auto source = given.pool.empty() ? simulated_source(given, device) : stored_source(given, device);
  const Scorer scorer({source.reference}, Protocol::kExact, {}, {.fid_infinity = given.fid_infinity});
  const auto single = [](const Estimate& e) {
    return Difference{e.value, e.low, e.high, e.influence.norm().item<double>()};
  };
  bool good = true;
  for (const int64_t count : given.counts) {
    std::map<std::string, std::array<Tally, 3>> tallies;
    for (int64_t trial = 0; trial < given.trials; ++trial) {
      const auto rows = draw_rows(source, count, given.random_labels);
      const auto a = scorer.score(rows[0]).estimates, b = scorer.score(rows[1]).estimates;
      for (size_t n = 0; n < a.size(); ++n) {
        auto& [first, second, paired] = tallies[a[n].metric];
        first.trials.push_back(single(a[n]));
        second.trials.push_back(single(b[n]));
        paired.trials.push_back(paired_difference(a[n], b[n]));
      }
    }
    fmt::print("{} trials of {} samples. Each cell: target, covered, claimed over true standard error\n",
               given.trials, count);
    fmt::print("{:15} | {:22} | {:22} | {}\n", "", "at the floor", "distorted", "paired difference");
    for (const auto& [metric, three] : tallies) {
      fmt::print("{:15}", metric);
      for (const auto& tally : three) good &= tally.report();
      fmt::print("\n");
    }
    std::fflush(stdout);
  }
  return good;
}

}  // namespace
}  // namespace ballast

int main(int argc, char** argv) try {
  ballast::Arguments given;
  CLI::App app("Measures how often the intervals cover their target");
  app.add_option("--device", given.device);
  app.add_option("--pool", given.pool, "Activations from judge_pool.py; without it, features are simulated");
  app.add_option("--width", given.width, "Of the simulated features")->check(CLI::Range(16, 8192));
  app.add_option("--counts", given.counts)->check(CLI::PositiveNumber);
  app.add_option("--trials", given.trials)->check(CLI::PositiveNumber);
  app.add_option("--references", given.references)->check(CLI::PositiveNumber);
  app.add_flag("--random-labels", given.random_labels);
  app.add_flag("--fid-infinity", given.fid_infinity);
  CLI11_PARSE(app, argc, argv);
  return ballast::calibrate(given) ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
