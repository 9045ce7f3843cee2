// The figures of traces.
#include <ATen/ops/stack.h>

#include "harness/report/figures.h"
#include "harness/report/stored.h"
#include "harness/report/wording.h"
#include "harness/store/hdf5_file.h"

namespace ballast::report {
namespace {

constexpr int64_t kTracedSamples = 3;
constexpr size_t kMostTraced = 10;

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

Section traces_section(const Rows& rows, int64_t side) {
  Section section{"Traces"};
  Rows traced = rows;
  std::erase_if(traced, [](const Row* row) { return !row->trials[0].stored->record.contains("trace"); });
  if (traced.empty()) return section;
  std::string spread = " A curve is the median of the traced samples, and its band their range.";
  traced = choose_rows(traced, kMostTraced, spread);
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
