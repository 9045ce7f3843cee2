#include "harness/run/progress.h"

#include <fmt/chrono.h>
#include <indicators/progress_bar.hpp>

#include <optional>

#include "cluster/launch.h"
#include "harness/common/ticker.h"

namespace ballast {

struct Progress::Display {
  std::string verb, unit;
  std::function<Count()> count;
  std::function<void(const Json&)> publish;
  Count start = count(), last = start;
  Stopwatch watch;
  double last_change = 0, last_line = 0;
  std::optional<indicators::ProgressBar> bar;

  void show(bool final) {
    const Count now = count();
    const double seconds = watch.seconds();
    if (std::exchange(last, now).done != now.done) last_change = seconds;
    // Work arrives in batches, so the rate is taken up to the last one.
    const double rate = now.done > start.done ? static_cast<double>(now.done - start.done) / last_change : 0;
    Json reading{{"doing", verb}, {"done", now.done}, {"total", now.total}};
    std::string text = fmt::format("{}/{} {}", now.done, now.total, unit);
    if (rate > 0) {
      const double left =
          std::max(static_cast<double>(now.total - now.done) / rate - (seconds - last_change), 0.0);
      reading.update({{"per_second", rate}, {"seconds_left", left}});
      text += fmt::format(", {:.{}f}/s, {}", rate, rate < 10 ? 2 : 0,
                          final ? "in " + describe_duration(seconds) : describe_duration(left) + " left");
    }
    if (publish) publish(reading);
    if (final && last_line == 0 && seconds < 1) return;
    if (on_terminal()) return draw(now, text, final);
    // Lines come less often as the work goes on, so that a long job's log stays short.
    if (!final && seconds - last_line < std::clamp(seconds / 10, 5.0, 300.0)) return;
    last_line = seconds;
    fmt::print(stderr, "{:%FT%TZ} {} {}\n",
               std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now()), verb, text);
  }

  void draw(Count now, const std::string& text, bool final) {
    namespace option = indicators::option;
    if (!bar) bar.emplace(option::BarWidth{20}, option::PrefixText{verb + " "}, option::Stream{std::cerr});
    last_line = watch.seconds();
    bar->set_option(option::PostfixText{text});
    bar->set_progress(
        static_cast<size_t>(std::min<int64_t>(100 * now.done / std::max<int64_t>(now.total, 1), 99)));
    if (final) bar->mark_as_completed();
  }
};

Progress::Progress(std::string verb, std::string unit, std::function<Count()> count,
                   std::function<void(const Json&)> publish)
    : display_(new Display{std::move(verb), std::move(unit), std::move(count), std::move(publish)}),
      thread_(every(0.5, [this] { display_->show(false); })) {}

Progress::~Progress() try {
  thread_ = {};
  display_->show(true);
} catch (...) {
  return;
}

std::string describe_duration(double seconds) {
  if (seconds < 120) return fmt::format("{:.0f} s", seconds);
  return seconds < 7200 ? fmt::format("{:.0f} min", seconds / 60) : fmt::format("{:.1f} h", seconds / 3600);
}

}  // namespace ballast
