// A page of SVG or PDF, and PLplot's stream on a part of it. Lengths are in points.
#pragma once

#include <cairo.h>

#include <memory>
#include <string>

#include "harness/report/plot.h"

namespace ballast {

inline constexpr double kTextSize = 9, kLineHeight = 14;

/// White, with its origin at the top left.
class Page {
 public:
  Page(PlotFormat format, double width, double height);
  [[nodiscard]] cairo_t* context() const { return context_.get(); }
  /// Fits the picture into a square, with sharp pixels.
  void paint(const Picture& picture, double left, double top, double side);
  /// The file's bytes.
  std::string finish();

 private:
  std::string bytes_;
  std::unique_ptr<cairo_surface_t, decltype(&cairo_surface_destroy)> surface_;
  std::unique_ptr<cairo_t, decltype(&cairo_destroy)> context_;
};

/// While it lives, PLplot's calls draw on this rectangle of the page.
class Canvas {
 public:
  enum Colour { kPaper, kInk, kGrid, kFirstSeries };
  static constexpr int kSeriesColours = 10;

  Canvas(Page& page, double left, double top, double width, double height);
  Canvas(const Canvas&) = delete;
  Canvas& operator=(const Canvas&) = delete;
  ~Canvas();

  /// Makes PLplot's coordinates points from the rectangle's top left, as `write` needs them.
  void use_points() const;
  /// `align` is 0 for text that starts at the point, and 1 for text that ends there. `angle` is in degrees.
  static void write(const std::string& text, double x, double y, double align, double angle = 0);

 private:
  cairo_t* context_;
  double width_, height_;
};

double text_width(const std::string& text);

/// A plain line, with its middle left out if it is wider than `width`.
std::string fit_text(const std::string& text, double width);

}  // namespace ballast
