#include "harness/report/canvas.h"

#include <cairo-pdf.h>
#include <cairo-svg.h>
#include <plplot.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "harness/common/escape.h"

namespace ballast {
namespace {

/// After the paper, the ink and the grid: colours that stay apart for colour-blind readers.
constexpr std::array<int, Canvas::kFirstSeries + Canvas::kSeriesColours> kPalette{
    0xFFFFFF, 0x222222, 0xE4E4E4, 0x0072B2, 0xE69F00, 0x009E73, 0xD55E00,
    0xCC79A7, 0x56B4E9, 0x555555, 0x882255, 0x999933, 0x332288};

cairo_status_t append(void* bytes, const unsigned char* data, unsigned int length) {
  static_cast<std::string*>(bytes)->append(data, data + length);
  return CAIRO_STATUS_SUCCESS;
}

/// PLplot would otherwise ask on the terminal for another device.
void require_cairo_device() {
  std::array<const char*, 128> descriptions{}, names{};
  const char **first_description = descriptions.data(), **first_name = names.data();
  int count = names.size();
  plgDevs(&first_description, &first_name, &count);
  if (std::count(names.begin(), names.begin() + count, std::string_view("extcairo")) == 0)
    throw std::runtime_error("figures need PLplot's Cairo driver, which Debian calls plplot-driver-cairo");
}

}  // namespace

Page::Page(PlotFormat format, double width, double height)
    : surface_(
          (format == PlotFormat::kSvg ? cairo_svg_surface_create_for_stream
                                      : cairo_pdf_surface_create_for_stream)(append, &bytes_, width, height),
          cairo_surface_destroy),
      context_(cairo_create(surface_.get()), cairo_destroy) {
  if (format == PlotFormat::kSvg) cairo_svg_surface_set_document_unit(surface_.get(), CAIRO_SVG_UNIT_PT);
  cairo_set_source_rgb(context(), 1, 1, 1);
  cairo_paint(context());
}

void Page::paint(const Picture& picture, double left, double top, double side) {
  if (picture.pixels.empty()) return;
  // Viewers smooth what they enlarge, so small pictures go in enlarged.
  const int64_t longest = std::max(picture.width, picture.height), zoom = std::max<int64_t>(128 / longest, 1);
  const int64_t width = picture.width * zoom, height = picture.height * zoom;
  const decltype(surface_) image(
      cairo_image_surface_create(CAIRO_FORMAT_RGB24, static_cast<int>(width), static_cast<int>(height)),
      cairo_surface_destroy);
  auto* words = reinterpret_cast<uint32_t*>(cairo_image_surface_get_data(image.get()));
  const int64_t step = picture.channels == 3 ? 1 : 0;
  for (int64_t at = 0; at < width * height; ++at) {
    const uint8_t* pixel =
        &picture.pixels[(at / width / zoom * picture.width + at % width / zoom) * picture.channels];
    words[at] = pixel[0] << 16 | pixel[step] << 8 | pixel[2 * step];
  }
  cairo_surface_mark_dirty(image.get());
  const double scale = side / static_cast<double>(longest * zoom);
  cairo_save(context());
  cairo_translate(context(), left, top);
  cairo_scale(context(), scale, scale);
  cairo_set_source_surface(context(), image.get(), 0, 0);
  cairo_paint(context());
  cairo_restore(context());
}

std::string Page::finish() {
  cairo_status_t status = cairo_status(context());
  cairo_surface_finish(surface_.get());
  if (status == CAIRO_STATUS_SUCCESS) status = cairo_surface_status(surface_.get());
  if (status != CAIRO_STATUS_SUCCESS)
    throw std::runtime_error(std::string("cannot draw a figure: ") + cairo_status_to_string(status));
  return bytes_;
}

Canvas::Canvas(Page& page, double left, double top, double width, double height)
    : context_(page.context()), width_(std::ceil(width)), height_(std::ceil(height)) {
  require_cairo_device();
  cairo_save(context_);
  cairo_translate(context_, left, top);
  plsdev("extcairo");
  plspage(0, 0, static_cast<PLINT>(width_), static_cast<PLINT>(height_), 0, 0);
  plscmap0n(kPalette.size());
  for (int index = 0; const int colour : kPalette)
    plscol0(index++, colour >> 16, colour >> 8 & 255, colour & 255);
  plinit();
  pl_cmd(PLESC_DEVINIT, context_);
  pladv(0);
  // PLplot takes millimetres, and its text comes out at 96 dots to the inch.
  plschr(kTextSize * 25.4 / 96, 1);
  use_points();
}

Canvas::~Canvas() {
  plend1();
  cairo_restore(context_);
}

void Canvas::use_points() const {
  plvpor(0, 1, 0, 1);
  plwind(0, width_, height_, 0);
}

void Canvas::write(const std::string& text, double x, double y, double align, double angle) {
  std::string literal;  // PLplot's own commands start with #.
  for (const char letter : plain_line(text)) literal.append(letter == '#' ? 2 : 1, letter);
  const double radians = angle * std::numbers::pi / 180;
  plcol0(kInk);
  if (!literal.empty()) plptex(x, y, std::cos(radians), -std::sin(radians), align, literal.c_str());
}

double text_width(const std::string& text) {
  static Page ruler(PlotFormat::kSvg, 1, 1);
  cairo_select_font_face(ruler.context(), "sans", CAIRO_FONT_SLANT_NORMAL, CAIRO_FONT_WEIGHT_NORMAL);
  cairo_set_font_size(ruler.context(), kTextSize);
  cairo_text_extents_t extents{};
  cairo_text_extents(ruler.context(), plain_line(text).c_str(), &extents);
  return extents.x_advance * 1.04;  // Pango rounds each letter's width.
}

std::string fit_text(const std::string& text, double width) {
  const std::string whole = plain_line(text);
  const auto boundary = [&](size_t at) {
    while (at > 0 && (whole[at] & 0xC0) == 0x80) --at;
    return at;
  };
  std::string fitted = whole;
  for (size_t kept = std::min<size_t>(whole.size() / 2, 60); kept > 0 && text_width(fitted) > width; --kept)
    fitted = whole.substr(0, boundary(kept)) + "…" + whole.substr(boundary(whole.size() - kept));
  return fitted;
}

}  // namespace ballast
