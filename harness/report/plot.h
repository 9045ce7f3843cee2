// Figures as SVG or PDF, drawn by PLplot on Cairo.
#pragma once

#include <filesystem>
#include <limits>
#include <string>
#include <vector>

#include "formats/image_codec.h"

namespace ballast {

inline constexpr double kAbsent = std::numeric_limits<double>::quiet_NaN();

/// Points of several series at one x are set slightly apart if they have intervals.
/// A point that is not finite, or not positive on a logarithmic axis, leaves a gap.
struct PlotPoint {
  double x = 0, y = 0;
  double low = kAbsent, high = kAbsent;    ///< The interval of y.
  double left = kAbsent, right = kAbsent;  ///< That of x.
};

struct PlotSeries {
  enum class Style { kMarkedLine, kMarks, kCurve };  ///< A curve has no marks, and its intervals are a band.
  std::string name;                                  ///< Empty: not in the legend.
  std::vector<PlotPoint> points;
  Style style = Style::kMarkedLine;
  int look = -1;  ///< Chooses the colour and the mark. By default, the series' position does.
};

struct PlotAxis {
  std::string label;
  std::vector<std::string> categories;  ///< If any, the names of the positions 0, 1, 2 and so on.
  bool logarithmic = false, reversed = false;
  std::vector<double> rules;  ///< Dashed lines across the plot at these values.
};

struct Plot {
  std::string title;
  PlotAxis x, y;
  std::vector<PlotSeries> series;
};

/// Lines of pictures of one height, each with its label.
struct Sheet {
  struct Line {
    std::string label;
    std::vector<Picture> pictures;  ///< One without pixels leaves its place empty.
  };
  std::vector<std::string> headings;  ///< One for each column.
  std::vector<Line> lines;
};

enum class PlotFormat { kSvg, kPdf };

/// By the extension. Throws an `InputError` for any but .svg and .pdf.
PlotFormat plot_format_of(const std::filesystem::path& path);

/// The bytes of a file that has the panels side by side, `across` to a line. All text is shown as it is.
/// An SVG's ids are not unique in a page, so embed it as an image. For one thread at a time.
std::string draw(const std::vector<Plot>& panels, PlotFormat format, int across = 2);
std::string draw(const Sheet& sheet, PlotFormat format);

}  // namespace ballast
