// The figures that come from stored arrays: samples and traces.
#include <ATen/ops/stack.h>

#include "formats/crop.h"
#include "harness/report/figures.h"
#include "harness/report/stored.h"
#include "harness/report/wording.h"
#include "harness/run/image_set.h"
#include "harness/store/series.h"

namespace ballast::report {
namespace {

constexpr int64_t kAcross = 10, kGridLines = 5, kTracedSamples = 3;
constexpr size_t kMostRows = 24, kMostGrids = 10;

/// Of a uint8 [H, W, C] image.
Picture picture_of(const at::Tensor& image, int64_t side) {
  const auto square = center_crop(image, std::min({image.size(0), image.size(1), side})).contiguous();
  const auto* pixels = square.const_data_ptr<uint8_t>();
  return {square.size(0), square.size(1), square.size(2), {pixels, pixels + square.numel()}};
}

/// A row's images at its first seed, as far as they are there.
class Gallery {
 public:
  Gallery(const Stored& stored, int64_t side)
      : side_(side),
        samples_(stored.record.at("samples")),
        series_(stored.store.images(stored.record.at("id"))) {
    if (stored.record.contains("source")) source_ = open_row(stored.store, stored.record).images;
  }
  [[nodiscard]] bool has(int64_t index) const { return index < samples_ && (source_ || series_.has(index)); }
  Picture operator[](int64_t index) {
    if (!has(index)) return {};
    return picture_of(source_ ? source_->read(index, 1)[0][0] : series_.read(index, 1).at("images")[0],
                      side_);
  }

 private:
  int64_t side_, samples_;
  Series series_;
  std::unique_ptr<ImageSource> source_;
};

/// The content and style images behind the samples of a style row.
class Pairs {
 public:
  Pairs(const Json& pairs, int64_t side)
      : contents(pairs.at("contents")), styles(pairs.at("styles")), side_(side) {
    try {
      auto content = open_images(pairs.at("content").get<std::string>()),
           style = open_images(pairs.at("style").get<std::string>());
      if (content->size() == contents && style->size() == styles)
        content_ = std::move(content), style_ = std::move(style);
    } catch (const std::runtime_error&) {
      content_.reset();
    }
  }
  [[nodiscard]] bool found() const { return content_ != nullptr; }
  Picture content(int64_t sample) {
    return found() ? picture_of(content_->read(sample / styles % contents, 1)[0][0], side_) : Picture{};
  }
  Picture style(int64_t sample) {
    return found() ? picture_of(style_->read(sample % styles, 1)[0][0], side_) : Picture{};
  }

  int64_t contents, styles;

 private:
  int64_t side_;
  std::unique_ptr<ImageSource> content_, style_;
};

Figure grid_figure(const Row& row, Gallery& gallery) {
  Figure figure{"grid-" + row.name, "Samples of " + row.name, "The first samples, none of them picked."};
  figure.showing = Figure::Showing::kFileOnly;
  if (!gallery.has(kAcross)) return figure;
  for (int64_t column = 0; column < kAcross; ++column)
    figure.sheet.headings.push_back(fmt::format("+{}", column));
  for (int64_t first = 0; first < kGridLines * kAcross && gallery.has(first); first += kAcross) {
    auto& line = figure.sheet.lines.emplace_back(Sheet::Line{std::to_string(first)});
    for (int64_t column = 0; column < kAcross; ++column) line.pictures.push_back(gallery[first + column]);
  }
  return figure;
}

Figure style_grid_figure(const Row& row, Gallery& gallery, Pairs& pairs) {
  Figure figure{"styles-" + row.name, "Contents and styles of " + row.name,
                "Each line is one content image, and each column one style."};
  figure.showing = Figure::Showing::kFolded;
  const int64_t across = std::min<int64_t>({pairs.styles, row.samples, 6});
  if (!gallery.has(across - 1)) return figure;
  figure.sheet = {{"content"}, {{"style", {Picture{}}}}};
  for (int64_t style = 0; style < across; ++style) {
    figure.sheet.headings.push_back(fmt::format("style {}", style));
    figure.sheet.lines[0].pictures.push_back(pairs.style(style));
  }
  for (int64_t content = 0;
       content < std::min<int64_t>(pairs.contents, 4) && gallery.has(content * pairs.styles); ++content) {
    auto& line = figure.sheet.lines.emplace_back(
        Sheet::Line{fmt::format("content {}", content), {pairs.content(content * pairs.styles)}});
    for (int64_t style = 0; style < across; ++style)
      line.pictures.push_back(gallery[content * pairs.styles + style]);
  }
  return figure;
}

/// The rows side by side, and then the grids.
std::vector<Figure> sample_figures(const Rows& set, int64_t side, Remarks& left_out) {
  std::vector<Figure> figures{{"samples", "Samples",
                               "Each column is one sample index: at one seed, the same noise and the same "
                               "condition in every row. None was picked."}};
  const Rows rows = choose_rows(set, kMostRows, figures[0].caption);
  const Json& first = rows[0]->trials[0].stored->record;
  const auto indices = shown_samples(first);
  std::optional<Pairs> pairs;
  if (first.contains("pairs")) pairs.emplace(first.at("pairs"), side);
  Sheet sheet;
  const auto add_line = [&](const std::string& label, const auto& picture_at) {
    Sheet::Line line{label};
    std::ranges::transform(indices, std::back_inserter(line.pictures), picture_at);
    sheet.lines.push_back(std::move(line));
  };
  for (const int64_t index : indices) sheet.headings.push_back(std::to_string(index));
  if (pairs && pairs->found()) {
    add_line("content", [&](int64_t index) { return pairs->content(index); });
    add_line("style", [&](int64_t index) { return pairs->style(index); });
  }
  const bool one_seed = group_by(rows, [](const Row* row) { return row->trials[0].seed; }).size() == 1;
  for (const Row* row : rows) try {
      if (pairs && !pairs->found())
        left_out.add("the content and style images are no longer where they were", row->name);
      Gallery gallery(*row->trials[0].stored, side);
      if (!gallery.has(0)) throw std::runtime_error("the images are not here");
      const std::string& seed = row->trials[0].seed;
      add_line(row->name + (one_seed       ? ""
                            : seed.empty() ? " (only scored)"
                                           : " (seed " + seed + ")"),
               [&](int64_t index) { return gallery[index]; });
      if (figures.size() <= kMostGrids)
        figures.push_back(pairs ? style_grid_figure(*row, gallery, *pairs) : grid_figure(*row, gallery));
    } catch (const std::runtime_error& error) {
      left_out.add(fmt::format("the samples are left out, since {}", error.what()), row->name);
    }
  figures[0].sheet = std::move(sheet);
  return figures;
}

class Trace {
 public:
  Trace(const Stored& stored, int64_t side)
      : side_(side),
        file_(stored.store.root() / stored.record.at("trace").get<std::string>()),
        timesteps_(read("timesteps").to(at::kDouble)) {}

  [[nodiscard]] int64_t samples() const { return file_.rows("estimates"); }
  [[nodiscard]] bool has(const std::string& name) const { return file_.has(name); }

  /// Of one sample; or, with `sample` of -1, the median of all within their range.
  [[nodiscard]] Plot plot(const std::string& quantity, const std::string& title, int64_t sample = -1) const {
    const bool is_norm = quantity == "norm";
    Plot plot{title,
              {.label = "timestep", .reversed = true},
              {.label = is_norm ? "norm, times the scale" : "cosine", .logarithmic = is_norm}};
    if (!is_norm) plot.y.rules = {0, 1};
    const auto kinds = {
        std::pair("raw", "raw"), {"estimate", "at the clean estimate"}, {"filtered", "filtered"}};
    for (int look = -1; const auto& [kind, label] : kinds) {
      const std::string name = quantity + "_" + kind;
      ++look;
      if (!has(name)) continue;
      const auto values = read(name).to(at::kDouble);
      // Without a filter, that curve would only hide the raw one.
      if (name.ends_with("filtered")) {
        const auto raw = read(quantity + "_raw").to(at::kDouble);
        if (values.isclose(raw, 1e-3, is_norm ? 0 : 1e-4).logical_or(values.isnan()).all().item<bool>())
          continue;
      }
      if (values.isfinite().any().item<bool>())
        plot.series.push_back({label, curve(sample < 0 ? values : values.narrow(0, sample, 1)),
                               PlotSeries::Style::kCurve, look});
    }
    return plot;
  }

  /// For each of the first samples, a line for each of the named datasets.
  [[nodiscard]] Sheet sheet(const std::vector<std::pair<std::string, std::string>>& labelled) const {
    Sheet sheet;
    for (const auto& frame : read("frames").unbind())
      sheet.headings.push_back(fmt::format("t = {}", timesteps_[frame.item<int64_t>()].item<double>()));
    for (int64_t sample = 0; sample < std::min(samples(), kTracedSamples); ++sample) {
      for (const auto& [name, label] : labelled) {
        auto& line = sheet.lines.emplace_back(Sheet::Line{fmt::format("sample {}{}", sample, label)});
        for (const auto& frame : file_.read(name, sample, 1)[0].unbind())
          line.pictures.push_back(picture_of(frame.dim() == 2 ? heat_map(frame) : frame, side_));
      }
    }
    return sheet;
  }

 private:
  [[nodiscard]] at::Tensor read(const std::string& name) const {
    return file_.read(name, 0, file_.rows(name));
  }

  [[nodiscard]] std::vector<PlotPoint> curve(const at::Tensor& values) const {
    const auto at_share = [&](double share) { return values.nanquantile(share, 0); };
    const auto columns = at::stack({timesteps_, at_share(0.5), at_share(0), at_share(1)}, 1);
    const auto table = columns.accessor<double, 2>();
    std::vector<PlotPoint> points;
    points.reserve(table.size(0));
    for (int64_t step = 0; step < table.size(0); ++step)
      points.push_back({table[step][0], table[step][1], table[step][2], table[step][3]});
    return points;
  }

  /// The root of a second moment [H, W], from black through red and yellow to white at its largest.
  static at::Tensor heat_map(const at::Tensor& moment) {
    const auto root = moment.to(at::kDouble).nan_to_num(0, 0, 0).clamp_min(0).sqrt();
    const auto heat = root.div(root.max()).nan_to_num(0).mul(3);
    return at::stack({heat, heat.sub(1), heat.sub(2)}, 2).clamp(0, 1).mul(255).round().to(at::kByte);
  }

  int64_t side_;
  Hdf5File file_;
  at::Tensor timesteps_;
};

std::vector<Figure> row_trace_figures(const Row& row, const Trace& trace) {
  std::vector<Figure> figures{{"cosines-" + row.name, row.name + ": cosines of single samples"}};
  for (int64_t sample = 0; sample < std::min(trace.samples(), kTracedSamples); ++sample)
    figures[0].panels.push_back(trace.plot("cosine", fmt::format("{}, sample {}", row.name, sample), sample));
  if (figures[0].panels.empty() || figures[0].panels[0].series.empty()) figures.clear();
  figures.push_back({"estimates-" + row.name,
                     row.name + ": clean estimates",
                     "What the denoiser expects the finished image to be, as denoising goes on.",
                     {},
                     trace.sheet({{"estimates", ""}})});
  if (trace.has("second_moment")) {
    figures.push_back({"moments-" + row.name,
                       row.name + ": second moments",
                       "The noisy image, and under it the root of the second moment, which the gradient is "
                       "divided by. Each map runs from black at zero to white at its own largest value.",
                       {},
                       trace.sheet({{"states", ": image"}, {"second_moment", ": moment"}})});
  }
  for (Figure& figure : figures) figure.showing = Figure::Showing::kFolded;
  return figures;
}

}  // namespace

std::vector<int64_t> shown_samples(const Json& record) {
  // Along the diagonal of a style row, each sample has another content and another style.
  const int64_t samples = record.at("samples");
  int64_t stride = record.contains("pairs") ? record.at("pairs").at("styles").get<int64_t>() + 1 : 1;
  if (stride * 2 >= samples) stride = 1;
  std::vector<int64_t> indices;
  for (int64_t index = 0; index < std::min(samples, kAcross * stride); index += stride)
    indices.push_back(index);
  return indices;
}

Section samples_section(const Rows& rows, int64_t side) {
  Section section{"Samples"};
  Remarks left_out;
  const auto sets = comparable_sets(rows);
  for (const Rows& set : sets) {
    auto figures = sample_figures(set, side, left_out);
    name_basis(figures[0], *set[0], sets.size());
    std::ranges::copy_if(figures, std::back_inserter(section.figures),
                         [](const Figure& figure) { return !figure.sheet.lines.empty(); });
  }
  left_out.append_to(section.remarks);
  return section;
}

Section traces_section(const Rows& rows, int64_t side) {
  Section section{"Traces"};
  Rows traced = rows;
  std::erase_if(traced, [](const Row* row) { return !row->trials[0].stored->record.contains("trace"); });
  if (traced.empty()) return section;
  std::string spread = " A curve is the median of the traced samples, and its band their range.";
  traced = choose_rows(traced, kMostGrids, spread);
  section.figures = {
      {"cosines", "Cosine between successive gradients",
       "The lower the curve, the noisier the gradient's direction. Denoising runs from left to right." +
           spread},
      {"norms", "Gradient norms",
       "The size of the guidance at each step, before and after the filter and any suppression." + spread}};
  Remarks left_out;
  for (const Row* row : traced) try {
      const Trace trace(*row->trials[0].stored, side);
      const std::string title = fmt::format("{} ({})", row->name, counted(trace.samples(), "sample"));
      for (size_t at = 0; const char* quantity : {"cosine", "norm"}) {
        if (Plot plot = trace.plot(quantity, title); !plot.series.empty())
          section.figures[at].panels.push_back(std::move(plot));
        ++at;
      }
      std::ranges::move(row_trace_figures(*row, trace), std::back_inserter(section.figures));
    } catch (const std::exception&) {
      left_out.add("the trace is left out, since its file is missing or damaged", row->name);
    }
  std::erase_if(section.figures,
                [](const Figure& figure) { return figure.panels.empty() && figure.sheet.lines.empty(); });
  left_out.append_to(section.remarks);
  return section;
}

}  // namespace ballast::report
