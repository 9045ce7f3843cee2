#include "sampler/schedule.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numbers>
#include <sstream>

#include "formats/error.h"

namespace ballast {
namespace {

int parse_count(std::string text, const std::string& steps) {
  std::erase(text, ' ');
  int count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || end != text.data() + text.size() || count < 0) {
    throw InputError(
        "steps is '{}'; give a count such as 250, ddim25, or counts per section such as 10,15,25", steps);
  }
  return count;
}

std::vector<int> evenly_strided(int training_steps, int count) {
  for (int stride = 1; stride < training_steps; ++stride) {
    if ((training_steps + stride - 1) / stride != count) continue;
    std::vector<int> kept;
    for (int timestep = 0; timestep < training_steps; timestep += stride) kept.push_back(timestep);
    return kept;
  }
  throw InputError("steps is ddim{0}, but no whole stride gives {0} of {1} timesteps", count, training_steps);
}

}  // namespace

std::vector<double> linear_betas(int training_steps) {
  const double first = 0.1 / training_steps, last = 20.0 / training_steps;
  std::vector<double> betas(training_steps);
  for (int n = 0; n < training_steps; ++n) betas[n] = first + (last - first) * n / (training_steps - 1);
  return betas;
}

std::vector<double> cosine_betas(int training_steps) {
  const auto f = [&](double n) {
    return std::pow(std::cos(std::numbers::pi / 2 * (n / training_steps + 0.008) / 1.008), 2);
  };
  std::vector<double> betas(training_steps);
  for (int n = 0; n < training_steps; ++n) betas[n] = std::min(1 - f(n + 1) / f(n), 0.999);
  return betas;
}

std::vector<int> respace(int training_steps, const std::string& steps) {
  if (steps.starts_with("ddim")) return evenly_strided(training_steps, parse_count(steps.substr(4), steps));
  std::vector<int> counts, kept;
  std::istringstream parts(steps);
  for (std::string part; std::getline(parts, part, ',');) counts.push_back(parse_count(part, steps));
  const int sections = static_cast<int>(counts.size());
  for (int section = 0, start = 0; section < sections; ++section) {
    const int size = training_steps / sections + (section < training_steps % sections ? 1 : 0),
              count = counts[section];
    if (count > size)
      throw InputError("steps is {}, but {} steps do not fit into {} timesteps", steps, count, size);
    // ADM adds up the stride and rounds half to even; anything else picks other timesteps.
    double position = 0;
    for (int n = 0; n < count; ++n) {
      kept.push_back(start + static_cast<int>(std::nearbyint(position)));
      position += (size - 1.0) / std::max(count - 1, 1);
    }
    start += size;
  }
  return kept;
}

Schedule make_schedule(const std::vector<double>& betas, const std::string& steps) {
  std::vector<double> alpha_bars;
  for (const double beta : betas) {
    alpha_bars.push_back((alpha_bars.empty() ? 1 : alpha_bars.back()) * (1 - beta));
    if (std::isnan(beta) || beta <= 0 || alpha_bars.back() <= 0) {
      throw InputError("the beta of timestep {} is {}; each must lie between 0 and 1", alpha_bars.size() - 1,
                       beta);
    }
  }
  Schedule schedule;
  for (const int timestep : respace(static_cast<int>(betas.size()), steps)) {
    schedule.push_back({timestep, alpha_bars[timestep], schedule.empty() ? 1 : schedule.back().alpha_bar});
  }
  if (schedule.size() < 2) throw InputError("steps is {}; give 2 or more", steps);
  std::ranges::reverse(schedule);
  return schedule;
}

}  // namespace ballast
