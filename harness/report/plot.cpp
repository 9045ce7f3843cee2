#include "harness/report/plot.h"

#include <plplot.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "harness/report/canvas.h"

namespace ballast {
namespace {

constexpr double kPanelWidth = 330, kFrameHeight = 170, kMargin = 8, kWidestLabel = 150;
constexpr double kSampleWidth = 20;  // Of a series' line in the legend.
constexpr int kSlant = 40;

/// An axis as it is drawn: PLplot sees a logarithmic one's exponents.
struct Scale {
  bool logarithmic = false;
  double from = 0, to = 1;
  double length = 0;                                  ///< On the page.
  std::vector<std::pair<double, std::string>> ticks;  ///< Empty: PLplot chooses them.

  [[nodiscard]] double place(double value) const { return logarithmic ? std::log10(value) : value; }
  [[nodiscard]] double per_point() const { return (to - from) / length; }
  [[nodiscard]] double widest_tick() const {
    double widest = 0;
    for (const auto& [at, label] : ticks) widest = std::max(widest, text_width(label));
    return widest;
  }
};

/// Powers of ten, with as many round numbers between as a short range needs.
void add_logarithmic_ticks(Scale& scale) {
  const double decades = scale.to - scale.from;
  const std::vector<double> multiples = decades > 3.2   ? std::vector{1.0}
                                        : decades > 1.8 ? std::vector{1.0, 3.0}
                                        : decades > 0.8 ? std::vector{1.0, 2.0, 5.0}
                                                        : std::vector{1.0, 1.5, 2.0, 3.0, 4.0, 5.0, 7.0};
  const int stride = static_cast<int>(decades / 7) + 1;
  for (int power = static_cast<int>(std::floor(scale.from)); power <= scale.to; power += stride) {
    for (const double multiple : multiples) {
      const double at = power + std::log10(multiple);
      if (at >= scale.from && at <= scale.to)
        scale.ticks.emplace_back(at, fmt::format("{:g}", std::pow(10, at)));
    }
  }
}

Scale make_scale(const Plot& plot, const PlotAxis& axis, std::initializer_list<double PlotPoint::*> members) {
  Scale scale{axis.logarithmic};
  std::vector<double> values = axis.rules;
  for (const PlotSeries& series : plot.series) {
    for (const PlotPoint& point : series.points) {
      for (const auto member : members) values.push_back(point.*member);
    }
  }
  for (double& value : values) value = scale.place(value);
  std::erase_if(values, [](double value) { return !(std::abs(value) < 1e100); });
  if (const size_t count = axis.categories.size(); count > 0) {
    scale.from = -0.5;
    scale.to = static_cast<double>(count) - 0.5;
    const size_t stride = &axis == &plot.x ? (count + 13) / 14 : 1;
    for (size_t at = 0; at < count; at += stride)
      scale.ticks.emplace_back(at, fit_text(axis.categories[at], kWidestLabel));
  } else if (!values.empty()) {
    const auto [least, most] = std::ranges::minmax(values);
    const double size = std::max(std::abs(least), std::abs(most));
    const double room = most - least > 1e-6 * size ? 0.06 * (most - least) : size > 0 ? 0.1 * size : 1;
    scale.from = least - (axis.logarithmic ? std::max(room, 0.1) : room);
    scale.to = most + (axis.logarithmic ? std::max(room, 0.1) : room);
    if (axis.logarithmic) add_logarithmic_ticks(scale);
  }
  if (axis.reversed) std::swap(scale.from, scale.to);
  return scale;
}

/// A regular polygon, whose corners and turn tell series apart without their colours.
void draw_mark(int look, double x, double y, double x_per_point, double y_per_point) {
  constexpr std::array<std::pair<int, double>, 6> kShapes{
      {{16, 0}, {4, 0.5}, {3, 0}, {4, 0}, {3, 0.5}, {5, 0}}};
  const auto [corners, turn] = kShapes[look % kShapes.size()];
  const double radius = 2.2 + 5.0 / corners;
  std::vector<double> xs, ys;
  for (int corner = 0; corner < corners; ++corner) {
    const double angle = 2 * std::numbers::pi * (corner + turn) / corners;
    xs.push_back(x + radius * std::sin(angle) * x_per_point);
    ys.push_back(y + radius * std::cos(angle) * y_per_point);
  }
  plfill(corners, xs.data(), ys.data());
}

class Panel {
 public:
  explicit Panel(const Plot& plot)
      : plot_(plot),
        x_(make_scale(plot, plot.x, {&PlotPoint::x, &PlotPoint::left, &PlotPoint::right})),
        y_(make_scale(plot, plot.y, {&PlotPoint::y, &PlotPoint::low, &PlotPoint::high})) {
    left_ =
        2 * kMargin + (plot.y.label.empty() ? 0 : kLineHeight) + (y_.ticks.empty() ? 28 : y_.widest_tick());
    x_.length = kPanelWidth - 2 * kMargin - left_;
    slanted_ = (x_.widest_tick() + 3) * static_cast<double>(x_.ticks.size()) > x_.length;
    top_ = kMargin + (plot.title.empty() ? 0 : kLineHeight + 2);
    const auto categories = static_cast<double>(plot.y.categories.size());
    y_.length = categories > 0 ? std::max(categories * (kLineHeight + 1), 4 * kLineHeight) : kFrameHeight;
    label_y_ = top_ + y_.length + (plot.x.label.empty() ? 1 : 2) * kLineHeight +
               (slanted_ ? 0.65 * x_.widest_tick() : 0);
    double x = kPanelWidth;
    height_ = label_y_ + kLineHeight;
    for (const PlotSeries& series : plot.series) {
      if (series.name.empty()) continue;
      const std::string name = fit_text(series.name, kPanelWidth - kSampleWidth - 3 * kMargin);
      const double width = kSampleWidth + text_width(name) + 2 * kMargin;
      if (x + width > kPanelWidth + kMargin) x = kMargin, height_ += kLineHeight;
      legend_.push_back({&series, name, x, height_ - kLineHeight + 4});
      x += width;
    }
  }

  [[nodiscard]] double height() const { return std::ceil(height_); }

  void draw(Page& page, double left, double top) const {
    const Canvas canvas(page, left, top, kPanelWidth, height());
    draw_labels();
    draw_legend();
    plvpor(left_ / kPanelWidth, (left_ + x_.length) / kPanelWidth, 1 - (top_ + y_.length) / height(),
           1 - top_ / height());
    plwind(x_.from, x_.to, y_.from, y_.to);
    draw_frame();
    for (const PlotSeries& series : plot_.series) draw_lines(series);
    for (const PlotSeries& series : plot_.series) draw_marks(series);
  }

 private:
  struct LegendEntry {
    const PlotSeries* series;
    std::string name;
    double x, y;
  };

  /// Takes up the series' colour, and returns its look.
  int choose(const PlotSeries& series) const {
    const int look = series.look >= 0 ? series.look : static_cast<int>(&series - plot_.series.data());
    plcol0(Canvas::kFirstSeries + look % Canvas::kSeriesColours);
    return look;
  }

  void draw_labels() const {
    const double middle = left_ + x_.length / 2, bottom = top_ + y_.length;
    const auto centred = [&](const std::string& whole, double y) {
      const std::string text = fit_text(whole, kPanelWidth - 2 * kMargin);
      Canvas::write(text, std::min(middle, kPanelWidth - kMargin - text_width(text) / 2), y, 0.5);
    };
    centred(plot_.title, kMargin + 4);
    centred(plot_.x.label, label_y_);
    Canvas::write(fit_text(plot_.y.label, kFrameHeight), kMargin + 3, top_ + y_.length / 2, 0.5, 90);
    for (const auto& [at, label] : x_.ticks) {
      Canvas::write(label, left_ + (at - x_.from) / x_.per_point(), bottom + 10, slanted_ ? 1 : 0.5,
                    slanted_ ? kSlant : 0);
    }
    for (const auto& [at, label] : y_.ticks)
      Canvas::write(label, left_ - 5, bottom - (at - y_.from) / y_.per_point(), 1);
  }

  void draw_legend() const {
    plwidth(1.4);
    for (const auto& [series, name, x, y] : legend_) {
      const int look = choose(*series);
      if (series->style != PlotSeries::Style::kMarks) pljoin(x, y, x + kSampleWidth - 4, y);
      if (series->style != PlotSeries::Style::kCurve) draw_mark(look, x + kSampleWidth / 2 - 2, y, 1, -1);
      Canvas::write(name, x + kSampleWidth, y, 0);
    }
  }

  void draw_frame() const {
    plwidth(0.6);
    plcol0(Canvas::kGrid);
    plbox(x_.ticks.empty() ? "g" : "", 0, 0, y_.ticks.empty() ? "g" : "", 0, 0);
    for (const auto& [at, label] : x_.ticks) pljoin(at, y_.from, at, y_.to);
    for (const auto& [at, label] : y_.ticks) pljoin(x_.from, at, x_.to, at);
    plcol0(Canvas::kInk);
    plsxax(6, 0);
    plsyax(6, 0);
    plbox(x_.ticks.empty() ? "bnx" : "b", 0, 0, y_.ticks.empty() ? "bnxv" : "b", 0, 0);
    const PLINT dash = 1000;  // Micrometres.
    plstyl(1, &dash, &dash);
    for (const double at : plot_.x.rules) pljoin(x_.place(at), y_.from, x_.place(at), y_.to);
    for (const double at : plot_.y.rules) pljoin(x_.from, y_.place(at), x_.to, y_.place(at));
    pllsty(1);
  }

  /// How far aside a point goes, so that the intervals of several series at one x can all be seen.
  [[nodiscard]] double dodge(const PlotSeries& own, const PlotPoint& point) const {
    if (own.style == PlotSeries::Style::kCurve || !std::isnan(point.left) || std::isnan(point.low)) return 0;
    double before = 0, all = 0;
    for (const PlotSeries& series : plot_.series) {
      if (std::ranges::count(series.points, point.x, &PlotPoint::x) == 0) continue;
      before += &series < &own ? 1 : 0;
      ++all;
    }
    return (before - (all - 1) / 2) * std::min(5.0, 18 / all) * x_.per_point();
  }

  /// The series' unbroken stretches, in PLplot's coordinates. Intervals end at the frame.
  [[nodiscard]] std::vector<std::vector<PlotPoint>> stretches(const PlotSeries& series) const {
    const auto end = [](const Scale& scale, double value, double point) {
      if (std::isnan(value)) return point;
      const auto [least, most] = std::minmax(scale.from, scale.to);
      return scale.logarithmic && value <= 0 ? least : std::clamp(scale.place(value), least, most);
    };
    std::vector<std::vector<PlotPoint>> all(1);
    for (const PlotPoint& point : series.points) {
      const double x = x_.place(point.x) + dodge(series, point), y = y_.place(point.y);
      if (std::isfinite(x) && std::isfinite(y)) {
        all.back().push_back({x, y, end(y_, point.low, y), end(y_, point.high, y), end(x_, point.left, x),
                              end(x_, point.right, x)});
      } else if (!all.back().empty()) {
        all.emplace_back();
      }
    }
    return all;
  }

  static void draw_band(int look, const std::vector<PlotPoint>& points) {
    std::vector<double> xs, ys;
    for (const PlotPoint& point : points) xs.push_back(point.x), ys.push_back(point.low);
    for (size_t at = points.size(); at-- > 0;) xs.push_back(points[at].x), ys.push_back(points[at].high);
    const int colour = Canvas::kFirstSeries + look % Canvas::kSeriesColours;
    PLINT red = 0, green = 0, blue = 0;
    plgcol0(colour, &red, &green, &blue);
    for (const double opacity : {0.16, 1.0}) {
      plscol0a(colour, red, green, blue, opacity);
      plcol0(colour);
      if (opacity < 1) plfill(static_cast<PLINT>(xs.size()), xs.data(), ys.data());
    }
  }

  void draw_marks(const PlotSeries& series) const {
    const int look = choose(series);
    for (const auto& points : stretches(series)) {
      if (series.style == PlotSeries::Style::kCurve && points.size() > 1) continue;
      for (const PlotPoint& point : points) draw_mark(look, point.x, point.y, x_.per_point(), y_.per_point());
    }
  }

  void draw_lines(const PlotSeries& series) const {
    const int look = choose(series);
    const bool curve = series.style == PlotSeries::Style::kCurve;
    for (const auto& points : stretches(series)) {
      if (curve && points.size() > 1) draw_band(look, points);
      std::vector<double> xs, ys;
      plwidth(0.8);
      for (const PlotPoint& point : points) {
        xs.push_back(point.x), ys.push_back(point.y);
        if (curve && points.size() > 1) continue;
        if (point.low != point.high) pljoin(point.x, point.low, point.x, point.high);
        if (point.left != point.right) pljoin(point.left, point.y, point.right, point.y);
      }
      plwidth(1.4);
      if (series.style != PlotSeries::Style::kMarks && points.size() > 1)
        plline(static_cast<PLINT>(xs.size()), xs.data(), ys.data());
    }
  }

  const Plot& plot_;
  Scale x_, y_;
  double left_ = 0, top_ = 0, label_y_ = 0, height_ = 0;
  bool slanted_ = false;
  std::vector<LegendEntry> legend_;
};

}  // namespace

PlotFormat plot_format_of(const std::filesystem::path& path) {
  if (path.extension() == ".svg") return PlotFormat::kSvg;
  if (path.extension() == ".pdf") return PlotFormat::kPdf;
  throw InputError("{}: a figure's name ends in .svg or .pdf", path.string());
}

std::string draw(const std::vector<Plot>& panels, PlotFormat format, int across) {
  const std::vector<Panel> laid(panels.begin(), panels.end());
  const size_t columns = std::max<size_t>(std::min<size_t>(across, laid.size()), 1);
  std::vector<double> tops(1);
  for (size_t at = 0; at < laid.size(); ++at) {
    if (at % columns == 0) tops.push_back(0);
    tops.back() = std::max(tops.back(), tops[at / columns] + laid[at].height());
  }
  Page page(format, kPanelWidth * static_cast<double>(columns), std::max(tops.back(), 1.0));
  for (size_t at = 0; at < laid.size(); ++at)
    laid[at].draw(page, kPanelWidth * static_cast<double>(at % columns), tops[at / columns]);
  return page.finish();
}

std::string draw(const Sheet& sheet, PlotFormat format) {
  constexpr double kSide = 48, kPitch = kSide + 2, kTop = kMargin + kLineHeight;
  double left = 0;
  for (const auto& line : sheet.lines) left = std::max(left, text_width(fit_text(line.label, kWidestLabel)));
  left += 2 * kMargin;
  const double width = left + kPitch * static_cast<double>(sheet.headings.size()) + kMargin;
  const double height = kTop + kPitch * static_cast<double>(sheet.lines.size()) + kMargin;
  Page page(format, width, height);
  for (double y = kTop; const auto& line : sheet.lines) {
    for (double x = left; const Picture& picture : line.pictures)
      page.paint(picture, x, y, kSide), x += kPitch;
    y += kPitch;
  }
  {
    const Canvas canvas(page, 0, 0, width, height);
    for (double x = left + kSide / 2; const auto& heading : sheet.headings)
      Canvas::write(fit_text(heading, kPitch), x, kMargin + 5, 0.5), x += kPitch;
    for (double y = kTop + kSide / 2; const auto& line : sheet.lines)
      Canvas::write(fit_text(line.label, kWidestLabel), left - kMargin, y, 1), y += kPitch;
  }
  return page.finish();
}

}  // namespace ballast
