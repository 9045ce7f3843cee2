#include "harness/gate/shifts.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "harness/common/metric_facts.h"

namespace ballast {
namespace {

/// How many entries may pool their evidence for a new level.
constexpr size_t kWindow = 10;

/// One metric of one entry.
struct Point {
  const Entry* entry;
  double value, standard_error;
};

/// Points of one metric along a track.
struct Course {
  std::string metric;
  std::vector<Point> points;
};

struct Level {
  double count = 0, mean = 0, standard_error = 0;
};

/// Entries of one seed may well be the same images, so their errors add up. Only new seeds average out.
class Pool {
 public:
  Level add(const Point& point) {
    double& error = errors_[point.entry->seed];
    variance_ += point.standard_error * (point.standard_error + 2 * error);
    error += point.standard_error;
    sum_ += point.value;
    ++count_;
    return {count_, sum_ / count_, std::sqrt(variance_) / count_};
  }

 private:
  std::map<std::string, double> errors_;
  double count_ = 0, sum_ = 0, variance_ = 0;
};

struct Split {
  size_t first;
  Level before, after;

  /// What it takes off the sum of squares.
  [[nodiscard]] double gain() const {
    return std::pow(after.mean - before.mean, 2) * before.count * after.count / (before.count + after.count);
  }
};

/// The likeliest start of a new level that runs up to `last`. `levels[i]` pools the i + 1 points that begin
/// the present level, which reaches to the point before `last`.
Split best_split(const std::vector<Point>& points, size_t last, const std::vector<Level>& levels) {
  Pool after;
  Split best{last, levels.back(), after.add(points[last])};
  for (size_t back = 1; back < std::min(kWindow, levels.size()); ++back) {
    const Split split{last - back, levels[levels.size() - 1 - back], after.add(points[last - back])};
    if (split.gain() > best.gain()) best = split;
  }
  return best;
}

/// Goes through the points in order, so that a fault which was later mended shows as two shifts.
void scan(const Course& course, const Rule& rule, double threshold, std::vector<Shift>& shifts) {
  static const double usual = normal_quantile(0.95);
  const auto& [metric, points] = course;
  Pool pool;
  std::vector<Level> levels;
  for (size_t last = 0; last < points.size(); ++last) {
    if (!levels.empty()) {
      const auto [first, before, after] = best_split(points, last, levels);
      const double change = after.mean - before.mean,
                   error = std::hypot(before.standard_error, after.standard_error);
      if (std::abs(change) > std::max(threshold * error, rule.tolerance(metric, before.mean))) {
        shifts.push_back({metric,
                          *points[first - 1].entry,
                          *points[first].entry,
                          before.mean,
                          {change, change - usual * error, change + usual * error, error},
                          (change > 0) == facts_of(metric).lower_is_better});
        pool = {};
        levels.clear();
        last = first;
      }
    }
    levels.push_back(pool.add(points[last]));
  }
}

std::vector<Course> courses_of(const std::vector<Track>& tracks, const Rule& rule) {
  const double width = 2 * normal_quantile(0.95);
  std::vector<Course> courses;
  for (const auto& track : tracks) {
    for (const auto& facts : kMetricFacts) {
      Course course{std::string(facts.name)};
      if (!rule.gates(course.metric) || !can_alarm(course.metric, track.at(0).samples)) continue;
      for (const auto& entry : track) {
        const auto found = entry.metrics.find(course.metric);
        if (found == entry.metrics.end() || std::isnan(found->second.low)) continue;
        course.points.push_back(
            {&entry, found->second.value, (found->second.high - found->second.low) / width});
      }
      courses.push_back(std::move(course));
    }
  }
  return courses;
}

}  // namespace

std::vector<Shift> find_shifts(const std::vector<Track>& tracks, const Rule& rule) {
  const auto courses = courses_of(tracks, rule);
  size_t splits = 0;
  for (const auto& course : courses) {
    for (size_t last = 0; last < course.points.size(); ++last) splits += std::min(last, kWindow);
  }
  const double threshold = normal_quantile(rule.corrected_confidence(splits));
  std::vector<Shift> shifts;
  for (const auto& course : courses) scan(course, rule, threshold, shifts);
  std::ranges::stable_sort(shifts, {}, [](const Shift& shift) { return shift.first.time; });
  return shifts;
}

}  // namespace ballast
