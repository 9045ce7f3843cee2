// The figures of samples.
#include "formats/crop.h"
#include "harness/report/figures.h"
#include "harness/report/stored.h"
#include "harness/report/wording.h"
#include "harness/run/image_set.h"
#include "harness/store/series.h"

namespace ballast::report {
namespace {

constexpr int64_t kAcross = 10, kGridLines = 5;
constexpr size_t kMostRows = 24, kMostGrids = 10;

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

}  // namespace

Picture picture_of(const at::Tensor& image, int64_t side) {
  const auto square = center_crop(image, std::min({image.size(0), image.size(1), side})).contiguous();
  const auto* pixels = square.const_data_ptr<uint8_t>();
  return {square.size(0), square.size(1), square.size(2), {pixels, pixels + square.numel()}};
}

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

}  // namespace ballast::report
