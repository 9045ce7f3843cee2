// The search for one row's scale and k, by successive halving on a logarithmic grid.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <vector>

namespace ballast {

struct SearchSpace {
  double least_scale = 0, largest_scale = 0;  ///< The ends of the first scan, of one sign.
  double k = 0;                               ///< Where to start. 0: the row has none.
  bool linear_suppression = true;
  int64_t samples = 0;  ///< For each finalist.
};

/// How a candidate did.
struct Standing {
  double violation = 0;  ///< By how much it misses its constraints; infinite if it failed.
  double objective = 0;

  auto operator<=>(const Standing&) const = default;
};

/// Seven scales at an eighth of the samples, more if the best is on the edge; then six candidates around the
/// best at a quarter, three at half, and two at all of them. The same standings always lead to the same
/// candidates, so a search that is run again retraces its steps.
class Search {
 public:
  struct Point {
    int scale = 0;  ///< On the fine grid, where the first scan has the even ones from 0 to 12.
    int k = 0;      ///< Doublings.

    auto operator<=>(const Point&) const = default;
  };

  explicit Search(const SearchSpace& space);

  /// Empty when the search is over.
  [[nodiscard]] const std::vector<Point>& candidates() const { return candidates_; }
  [[nodiscard]] int64_t samples() const;
  /// One for each of the candidates.
  void report(const std::vector<Standing>& standings);

  /// To three significant digits.
  [[nodiscard]] double scale_of(Point point) const;
  [[nodiscard]] double k_of(Point point) const;

  [[nodiscard]] Point best() const { return ranking_.front().second; }
  [[nodiscard]] Standing best_standing() const { return ranking_.front().first; }
  /// Whether no smaller, or no larger, scale was tried.
  [[nodiscard]] bool on_edge() const;
  /// The samples that were drawn, and those of a whole grid as fine and as wide at the finalists' count.
  [[nodiscard]] int64_t spent() const;
  [[nodiscard]] int64_t grid_cost() const;

 private:
  [[nodiscard]] std::vector<Point> around(Point point) const;

  SearchSpace space_;
  int round_ = 0, widenings_ = 0;
  std::vector<Point> candidates_;
  std::vector<std::pair<Standing, Point>> ranking_;  ///< Of the last round, best first.
  std::map<Point, int64_t> drawn_;
};

}  // namespace ballast
