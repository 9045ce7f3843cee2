#include "harness/report/report.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/full.h>
#include <ATen/ops/tensor.h>
#include <rapidcheck.h>

#include <random>

#include "formats/png.h"
#include "harness/common/escape.h"
#include "harness/report/csv.h"
#include "harness/report/figures.h"
#include "harness/report/stored.h"
#include "harness/store/shard.h"
#include "tests/harness/sandbox.h"

namespace ballast::test {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::ElementsAre;

constexpr int64_t kSamples = 200;

using CsvRow = std::map<std::string, std::string>;

std::vector<CsvRow> parse_csv(const std::string& text) {
  std::vector<Words> lines(1, Words(1));
  bool quoted = false;
  for (size_t at = 0; at < text.size(); ++at) {
    if (quoted && text.substr(at, 2) == "\"\"") {
      lines.back().back() += text[at++];
    } else if (text[at] == '"') {
      quoted = !quoted;
    } else if (!quoted && text[at] == '\n') {
      lines.emplace_back(1);
    } else if (!quoted && text[at] == ',') {
      lines.back().emplace_back();
    } else {
      lines.back().back() += text[at];
    }
  }
  std::vector<CsvRow> rows(lines.size() - 2);
  for (size_t row = 0; row < rows.size(); ++row) {
    TORCH_CHECK(lines[row + 1].size() == lines[0].size(), "a ragged line in ", text);
    for (size_t column = 0; column < lines[0].size(); ++column)
      rows[row][lines[0][column]] = lines[row + 1][column];
  }
  return rows;
}

size_t occurrences(const std::string& text, const std::string& part) {
  size_t count = 0;
  for (size_t at = text.find(part); at != text.npos; at = text.find(part, at + part.size())) ++count;
  return count;
}

/// Markdown without the spaces that align it.
std::string squeezed(std::string text) {
  text.erase(std::ranges::unique(text, [](char a, char b) { return a == ' ' && b == ' '; }).begin(),
             text.end());
  return text;
}

/// A wave whose squares sum to one. Waves of different numbers are uncorrelated.
at::Tensor wave(int number) {
  return at::arange(kSamples, at::kDouble)
      .mul(2 * std::numbers::pi * number / kSamples)
      .cos()
      .div(std::sqrt(kSamples / 2));
}

/// Writes runs by hand. Every row's FID has a standard error of 1 from the noise that all rows share, and one
/// of 0.01 of its own: so only a paired difference can tell rows apart.
class Report : public Sandbox {
 protected:
  Json add(const std::string& name, double fid, const Json& patch = Json::object(),
           const std::string& run = "run") {
    Json record{{"name", name},
                {"samples", kSamples},
                {"id", std::to_string(++rows_)},
                {"extractor", "fashion"},
                {"extractor_sha256", "e"},
                {"activations", "fashion-e"},
                {"reference", "/data/reference.npz"},
                {"reference_sha256", "r"},
                {"reference_images", 70},
                {"protocol", "exact"},
                {"device_seconds", 100},
                {"settings", {{"seed", 0}, {"filter", "none"}, {"scale", 1}, {"steps", "50"}}}};
    record.merge_patch(patch);
    const Store store(folder / run);
    fs::create_directories(store.images(record["id"]));
    const auto influence = wave(1).add(wave(2 + rows_ % 90), 0.01);
    store.write_result(record, {{{"fid", fid, fid - 2, fid + 2, influence},
                                 {"accuracy", 0.5, 0.4, 0.6, influence.mul(0.05)}}});
    store.update_records(Json::array({record}));
    return record;
  }

  void add_unscored(Json record) const {
    record["samples"] = kSamples;
    Store(folder / "run").update_records(Json::array({record}));
  }

  static Json with(const Json& settings) { return {{"settings", settings}}; }

  std::string made(const std::string& file, const Words& runs = {"run"}, ReportOptions options = {}) const {
    for (const auto& run : runs) options.runs.push_back(folder / run);
    options.outputs = {folder / file};
    report_command(options);
    return read_text(folder / file);
  }
  std::string markdown(const Words& runs = {"run"}) const { return squeezed(made("out.md", runs)); }
  std::vector<CsvRow> csv(const Words& runs = {"run"}) const { return parse_csv(made("out.csv", runs)); }

  /// The effects on FID.
  std::vector<CsvRow> effects(const Words& runs = {"run"}) const {
    auto all = parse_csv(made("effects.csv", runs, {.effects = true}));
    std::erase_if(all, [](const CsvRow& effect) { return effect.at("metric") != "fid"; });
    return all;
  }

  void add_sweep(const std::string& method, const Json& settings, const std::map<int, double>& fid_by_scale) {
    for (const auto& [scale, fid] : fid_by_scale) {
      Json patch{{"settings", settings},
                 {"sweep", {{"method", method}, {"axes", {{"scale", std::to_string(scale)}}}}}};
      patch["settings"]["scale"] = scale;
      add(fmt::format("{}/scale={}", method, scale), fid, patch);
    }
  }

 private:
  int rows_ = 0;
};

TEST_F(Report, BoldIsTheBestAndWhatAPairedTestCannotTellFromIt) {
  add("best", 5);
  add("close", 5.02);
  add("worse", 5.1);
  EXPECT_THAT(markdown(), AllOf(HasSubstr("| best | **5.00** [3.00, 7.00] |"),
                                HasSubstr("| close | **5.02** ["), HasSubstr("| worse | 5.10 [")));
  EXPECT_THAT(made("out.tex"),
              AllOf(HasSubstr("\\toprule"), HasSubstr("close & \\textbf{5.02}"), HasSubstr("worse & 5.10")));
  EXPECT_THAT(made("out.html"), AllOf(HasSubstr("<b>5.02</b>"), HasSubstr("<td>5.10 ")));
  auto chosen = parse_csv(made("out.csv", {"run"}, {.only = {"worse,best"}}));
  EXPECT_THAT((Words{chosen.at(0)["name"], chosen.at(0)["fid_best"], chosen.at(1)["fid_best"]}),
              ElementsAre("worse", "no", "yes"));

  fs::remove_all(folder / "run/rows");
  EXPECT_THAT(markdown(), AllOf(HasSubstr("| worse | **5.10**"), HasSubstr("differences are not paired")));
}

TEST_F(Report, PapersTablesKeepTheirShapeAndNeverBorrowAPublishedFigure) {
  const auto place = [](const char* row, const char* column) {
    return Json{
        {"title", "Table 3"}, {"row", row}, {"column", column}, {"metrics", {"fid", "seconds_per_sample"}}};
  };
  add("a", 5, {{"table", place("Raw", "256")}, {"published", {{"fid", 4.2}}}});
  add("b", 7, {{"table", place("Raw", "64")}, {"reference_sha256", "other"}});
  add_unscored({{"name", "c"},
                {"not_run", "no weights"},
                {"table", place("Ours", "256")},
                {"published", {{"fid", 3.46}}}});
  add_unscored({{"name", "d"}, {"error", "disk full"}, {"table", place("Ours", "64")}});
  add("e", 6, {{"table", {{"title", "Table 2"}, {"row", "Ours"}, {"transposed", true}}}});
  add_unscored({{"name", "f"}, {"table", {{"title", "Table 2"}, {"row", "NST"}}}});
  const std::string text = markdown();
  for (const char* part :
       {"| row | 256: FID ↓ | 256: seconds per sample ↓ | 64: FID ↓ | 64: seconds per sample ↓ |",
        "| Raw | 5.00 [3.00, 7.00] | 0.500 | 7.00 [5.00, 9.00] | 0.500 |\n| _published (gap)_ |",
        "| _published (gap)_ | _4.20 (+0.80)_ |",
        "| Ours | not run | not run | failed | failed |\n| _published_ | _3.46_ |",
        "Ours (256): not run: no weights.", "Ours (64): failed: disk full.",
        "no test of the published figures", "| metric | Ours | NST |",
        "| FID ↓ | 6.00 [4.00, 8.00] | unfinished |"})
    EXPECT_THAT(text, HasSubstr(part));
  EXPECT_THAT(made("out.tex"), HasSubstr("\\cmidrule(lr){2-3}\\cmidrule(lr){4-5}"));
  auto rows = csv();
  EXPECT_NEAR(std::stod(rows[0]["fid_gap"]), 0.8, 1e-12);
  EXPECT_THAT((Words{rows[2]["state"], rows[2]["fid"], rows[2]["fid_published"], rows[2]["fid_gap"]}),
              ElementsAre("not run", "", "3.46", ""));
}

TEST_F(Report, RowsOfOtherBasesAreSetApartAndSaidToBe) {
  for (const Json& other : {Json{{"samples", 100}}, Json{{"protocol", "adm"}},
                            Json{{"reference_sha256", "x"}}, Json{{"extractor_sha256", "x"}}}) {
    fs::remove_all(folder / "run");
    add("raw", 5);
    Json patch = with({{"filter", "first"}});
    patch.update(other);
    add("first", 1, patch);
    EXPECT_THAT(markdown(),
                AllOf(HasSubstr("not comparable"), HasSubstr("Part 2 of 2"), Not(HasSubstr("**"))))
        << other;
    EXPECT_TRUE(effects().empty()) << other;
  }
  EXPECT_THAT(markdown(), HasSubstr("of the extractor x"));
}

TEST_F(Report, SeedsPoolButOneSeedNeverCountsTwice) {
  add("raw", 5);
  add("raw", 6, with({{"seed", 1}}), "seed1");
  add("raw", 9, Json::object(), "again");
  auto rows = csv({"run", "seed1", "run/../run"});
  ASSERT_EQ(rows.size(), 1);
  EXPECT_EQ(rows[0]["seeds"], "2");
  EXPECT_DOUBLE_EQ(std::stod(rows[0]["fid"]), 5.5);
  EXPECT_DOUBLE_EQ(std::stod(rows[0]["fid_high"]), 5.5 + 2 / std::sqrt(2));

  rows = csv({"run", "again"});
  ASSERT_EQ(rows.size(), 2);
  EXPECT_EQ(rows[1]["name"], "raw in " + (folder / "again").string());

  for (const int seed : {0, 1, 2}) {
    add(fmt::format("raw/seed={}", seed), 10 + 10 * seed,
        {{"settings", {{"seed", seed}}},
         {"sweep", {{"method", "raw"}, {"axes", {{"seed", std::to_string(seed)}}}}}},
        "swept");
  }
  // These disagree, so their own narrow intervals are not believed.
  EXPECT_THAT(markdown({"swept"}),
              AllOf(HasSubstr("| raw | 20.00 [8.00, 32.00] |"), HasSubstr("mean of 3 seeds")));
}

TEST_F(Report, EffectsArePairedAndAllowForTheirNumber) {
  add("raw", 5);
  add("first", 5.035, with({{"filter", "first"}, {"eta_m", 0.5}, {"scale", 2}}));
  add("second", 4, with({{"filter", "second"}, {"eta_v", 0.75}, {"lambda", 0.001}, {"scale", 400}}));
  add("both", 4.035, with({{"filter", "both"}, {"eta_m", 0.5}, {"eta_v", 0.75}, {"lambda", 0.001}}));
  add("suppressed", 5.5, with({{"suppression", 1}}));
  add("other_steps", 1, with({{"filter", "first"}, {"steps", "10"}}));
  auto found = effects();
  Words verdicts;
  for (CsvRow& effect : found)
    verdicts.push_back(effect["part"] + ": " + effect["with"] + ": " + effect["verdict"]);
  // Alone, the first would pass: it is 2.47 standard errors. The mean of two such is 3.5.
  EXPECT_THAT(verdicts,
              ElementsAre("first moment: first: no difference shown",
                          "first moment: both: no difference shown", "first moment: first & both: worse",
                          "second moment: second: better", "second moment: both: better",
                          "second moment: second & both: better", "suppression: suppressed: worse"));
  EXPECT_DOUBLE_EQ(std::stod(found[0]["confidence"]), 1 - 0.05 / 14);
  const double half = (std::stod(found[0]["high"]) - 0.035) / (0.01 * std::sqrt(2));
  EXPECT_NEAR(half, 2.949, 0.002);
  EXPECT_THAT(markdown(), AllOf(HasSubstr("Second moment (mean of 2 pairs): improves FID."),
                                HasSubstr("allow for 14 comparisons")));
}

TEST_F(Report, AnUntunedScaleOrOneOnTheEdgeGetsNoVerdict) {
  add("raw", 5, {{"tuning", {{"on_edge", false}}}});
  add("control", 9, with({{"scale", 10}}));
  add("first", 1, {{"settings", {{"filter", "first"}}}, {"tuned", false}});
  add("second", 1, {{"settings", {{"filter", "second"}}}, {"tuning", {{"on_edge", true}}}});
  add("suppressed", 1, {{"settings", {{"suppression", 1}}}, {"tuning", {{"on_edge", false}}}});
  EXPECT_THAT(
      markdown(),
      AllOf(HasSubstr("First moment: no verdict, since the scale of first is not tuned."),
            HasSubstr("Second moment: no verdict, since the scale of second lay on the edge of its search."),
            HasSubstr("Suppression (raw → suppressed): improves FID.")));
}

TEST_F(Report, ASweepIsJudgedAtItsBestScaleAndPaysForTheChoice) {
  add_sweep("raw", Json::object(), {{1, 6}, {2, 5}, {4, 7}});
  add_sweep("first", {{"filter", "first"}}, {{1, 6}, {2, 4}, {4, 7}});
  add_sweep("second", {{"filter", "second"}}, {{100, 4}, {200, 3}});
  auto found = effects();
  ASSERT_EQ(found.size(), 2);
  EXPECT_THAT((Words{found[0]["without"], found[0]["with"], found[0]["verdict"], found[1]["verdict"]}),
              ElementsAre("raw/scale=2", "first/scale=2", "better", "no verdict"));
  EXPECT_DOUBLE_EQ(std::stod(found[0]["confidence"]), 1 - 0.05 / ((9 + 6) * 2));

  const auto rows = report::read_rows({folder / "run"}, {"first"});
  const auto figures = report::charts_section({&rows.at(2), &rows.at(0), &rows.at(1)}).figures;
  const auto& curve = std::ranges::find(figures, "scale", &report::Figure::name)->panels.at(0).series.at(0);
  EXPECT_EQ(curve.name, "first");
  EXPECT_THAT((std::vector{curve.points.at(0).y, curve.points.at(1).y, curve.points.at(2).x}),
              ElementsAre(6, 4, 4));
}

/// The eight rows of an ablation in which nothing has any effect, at two seeds.
std::vector<report::Row> null_ablation(std::mt19937& random) {
  constexpr int kCount = 60;
  std::normal_distribution<double> normal;
  std::vector<report::Row> rows(8);
  for (const char* seed : {"0", "1"}) {
    std::vector<double> shared(kCount);
    for (double& value : shared) value = normal(random);
    for (int index = 0; report::Row& row : rows) {
      std::vector<double> values = shared;
      for (double& value : values) value += normal(random);
      const auto samples = at::tensor(values);
      Estimate fid{"fid", samples.mean().item<double>(), 0, 0,
                   samples.sub(samples.mean()).div(std::sqrt(kCount * (kCount - 1)))};
      row.name = row.series = std::to_string(index);
      row.state = "done";
      row.metrics["fid"] = {0, -1, 1};
      row.settings["filter"] = std::array{"none", "first", "second", "both"}[index % 4];
      if (index++ >= 4) row.settings["suppression"] = "1";
      row.trials.push_back({row.name,
                            seed,
                            {{"id", row.name}},
                            std::make_shared<report::Stored>(report::Stored{Store(""), {}, {{"fid", fid}}})});
    }
  }
  return rows;
}

TEST(Effects, FewAblationsWithoutAnEffectShowAny) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the test has to repeat.
  int alarms = 0;
  for (int trial = 0; trial < 400; ++trial) {
    const auto owned = null_ablation(random);
    report::Rows rows;
    for (const auto& row : owned) rows.push_back(&row);
    const auto found = report::find_effects(rows).all.at(0).effects;
    ASSERT_EQ(found.size(), 15);
    alarms += std::ranges::any_of(
                  found, [](const auto& effect) { return effect.verdict("fid") != "no difference shown"; })
                  ? 1
                  : 0;
  }
  RecordProperty("alarms", alarms);
  EXPECT_GT(alarms, 0);
  EXPECT_LE(alarms, 28);  // 5% of 400, and two standard errors.
}

const std::string kMarkup = "=a&b <i>50%_é,\"x\" #1|{$}";

TEST_F(Report, NamesAndPathsStayText) {
  const std::string run = "r&d <é>%_=,";
  add(kMarkup, 5,
      {{"reference", "/data/" + kMarkup},
       {"table", {{"title", kMarkup}, {"caption", kMarkup}, {"column", kMarkup}}}},
      run);
  add("[first]^~\\日", 4, {{"settings", {{"filter", "first"}}}, {"notes", {kMarkup}}}, run);
  EXPECT_THAT(markdown({run}), AllOf(HasSubstr(R"(| =a&amp;b &lt;i&gt;50%\_é,"x" \#1\|{\$} |)"),
                                     HasSubstr("r&amp;d &lt;é&gt;"), Not(HasSubstr("<"))));
  EXPECT_THAT(made("out.html", {run}), AllOf(HasSubstr("=a&amp;b &lt;i&gt;50%_é,&quot;x&quot; #1|{$}"),
                                             Not(HasSubstr("<i>")), Not(HasSubstr("<é>"))));
  EXPECT_THAT(
      made("out.tex", {run}),
      HasSubstr(
          R"(=a\&b \textless{}i\textgreater{}50\%\_é,\textquotedbl{}x\textquotedbl{} \#1\textbar{}\{\$\} &)"));
  EXPECT_EQ(csv({run})[0]["name"], "'" + kMarkup);
  EXPECT_EQ(csv({run})[0]["run"], (folder / run).string());
  EXPECT_EQ(effects({run})[0]["without"], "'" + kMarkup);

  if (Process({"pdflatex", "-version"}).wait().status != 0) GTEST_SKIP() << "pdflatex is not installed";
  put(folder / "paper.tex",
      R"(\documentclass{article}\usepackage[T1]{fontenc}\usepackage{lmodern,booktabs,graphicx}
      \begin{document}\input{out}\input{out}\typeout{the paper goes on}\end{document})");
  const auto compile = [&](const char* file) {
    return Process({"-C", folder.path(), "pdflatex", "-interaction=nonstopmode", file}).wait();
  };
  EXPECT_THAT(compile("out.tex"), Exits(0));
  EXPECT_THAT(compile("paper.tex"),
              AllOf(Exits(0), testing::Field(&Finished::out, HasSubstr("the paper goes on"))));
}

TEST(Writers, NoNameChangesTheStructureOfAnyFormat) {
  const auto write = [](const std::string& name) {
    const report::Row row{.name = name,
                          .run = name,
                          .state = "not run",
                          .reason = name,
                          .place = {"t" + name, "c" + name},
                          .trials = {{}}};
    const auto results = report::tabulate({&row});
    const report::Document document{"d" + name, {}, {results.section}};
    return Words{to_markdown(document), to_latex(document), to_html(document),
                 report::rows_as_csv({&row}, results)};
  };
  // What is left of the marks once the escaped ones are gone.
  const auto marks = [](const std::string& text, std::string_view kinds) {
    std::string found;
    for (size_t at = 0; at < text.size(); ++at) {
      if (text[at] == '\\' && kinds.find('<') == kinds.npos) {
        ++at;
      } else if (kinds.find(text[at]) != kinds.npos) {
        found += text[at];
      }
    }
    return found;
  };
  const Words plain = write("x");
  EXPECT_TRUE(rc::check([&] {
    const auto pieces = *rc::gen::container<Words>(rc::gen::elementOf(
        Words{"&", "<", ">", "%", "_", "=", ",", "é", "\"", "'", "|", "\\", "\n", "\r", "\t",   " ",
              "+", "-", "@", "*", "`", "#", "$", "{", "}",  "[", "~", "^",  ";",  "a",  "\xC3", "\xFF"}));
    std::string name;
    for (const auto& piece : pieces) name += piece;
    name += "z";
    const Words texts = write(name);
    RC_ASSERT(marks(texts[0], "|\n*`#$[") == marks(plain[0], "|\n*`#$["));
    RC_ASSERT(marks(texts[1], "&%#$_^~\n") == marks(plain[1], "&%#$_^~\n"));
    const std::string braces = marks(texts[1], "{}");
    RC_ASSERT(occurrences(braces, "{") == occurrences(braces, "}"));
    RC_ASSERT(marks(texts[2], "<>\"'") == marks(plain[2], "<>\"'"));
    const CsvRow cells = parse_csv(texts[3]).at(0);
    RC_ASSERT(cells.at("name") == plain_line(name) || cells.at("name") == "'" + plain_line(name));
    for (const auto& [column, cell] : cells)
      RC_ASSERT(cell.empty() || cell.find_first_of("=+-@") != cell.find_first_not_of(' '));
    for (const auto& text : texts) static_cast<void>(Json(text).dump());  // Throws unless it is UTF-8.
  }));
}

TEST_F(Report, TracesAndStylePairsBecomeFigures) {
  const auto grey = [](at::IntArrayRef shape, int value) { return at::full(shape, value, at::kByte); };
  for (const int image : {0, 1, 2}) {
    for (const auto& [kind, base] : {std::pair("content", 100), {"style", 200}}) {
      fs::create_directories(folder / kind);
      write_png(folder / kind / fmt::format("{}.png", image), grey({8, 8, 3}, base + image));
    }
  }
  const Json record =
      add("ours", 5,
          {{"trace", "rows/1/trace.h5"},
           {"pairs",
            {{"content", folder / "content"}, {"style", folder / "style"}, {"contents", 3}, {"styles", 3}}}});
  const Store store(folder / "run");
  const auto index = at::arange(kSamples, at::kLong);
  write_shard(store.images("1"),
              {{"index", index}, {"images", index.to(at::kByte).view({-1, 1, 1, 1}).repeat({1, 8, 8, 3})}},
              "{}");
  Hdf5File::create(store.root() / "rows/1/trace.h5", [&](Hdf5File& file) {
    const auto cosines = at::tensor({NAN, 0.25F, 0.5F, NAN, 0.5F, 0.5F, NAN, 1.0F, 0.5F}).view({3, 3});
    file.write("timesteps", at::tensor({900L, 500L, 0L}));
    file.write("frames", at::tensor({0L, 2L}));
    for (const char* name : {"cosine_raw", "cosine_filtered", "norm_raw"}) file.write(name, cosines);
    for (const char* name : {"cosine_estimate", "norm_filtered"}) file.write(name, cosines.div(2));
    file.write("states", grey({3, 2, 2, 2, 1}, 10));
    file.write("estimates", grey({3, 2, 2, 2, 1}, 20));
    file.write("second_moment", at::tensor({0.0F, 1.0F, 4.0F, 9.0F}).view({2, 2}).repeat({3, 2, 1, 1}));
  });
  const auto rows = report::read_rows({store.root()});

  const auto traced = report::traces_section({&rows.at(0)}, 64).figures;
  ASSERT_EQ(traced.size(), 5);
  const auto& curves = traced[0].panels.at(0).series;
  ASSERT_EQ(curves.size(), 2) << "an unfiltered row has no filtered curve";
  const PlotPoint middle = curves[0].points.at(1);
  EXPECT_THAT((std::vector{middle.x, middle.y, middle.low, middle.high}), ElementsAre(500, 0.5, 0.25, 1));
  EXPECT_EQ(traced[1].panels.at(0).series.at(1).points.at(2).y, 0.25);
  EXPECT_THAT(traced[3].sheet.headings, ElementsAre("t = 900", "t = 0"));
  EXPECT_EQ(traced[3].sheet.lines.at(0).pictures.at(0).pixels.at(0), 20);
  EXPECT_THAT(traced[4].sheet.lines.at(1).pictures.at(0).pixels,
              ElementsAre(0, 0, 0, 255, 0, 0, 255, 255, 0, 255, 255, 255));

  const auto samples = report::samples_section({&rows.at(0)}, 64).figures;
  const auto shade = [&](int figure, int line, int column) {
    return samples.at(figure).sheet.lines.at(line).pictures.at(column).pixels.at(0);
  };
  EXPECT_THAT((std::vector{shade(0, 0, 2), shade(0, 1, 2), shade(0, 2, 2)}), ElementsAre(102, 202, 8));
  EXPECT_THAT((std::vector{shade(1, 2, 0), shade(1, 0, 3), shade(1, 2, 3)}), ElementsAre(101, 202, 5));

  made("out.md", {"run"}, {.figures = folder / "figures", .figure_format = PlotFormat::kPdf});
  for (const char* name : {"cosines", "norms", "moments-ours", "estimates-ours", "styles-ours", "samples"})
    EXPECT_THAT(read_text(folder / "figures" / (name + std::string(".pdf"))), testing::StartsWith("%PDF"));

  put(store.root() / "rows/1/trace.h5", "damaged");
  fs::remove_all(store.images("1"));
  EXPECT_THAT(made("out.html"),
              AllOf(HasSubstr("the trace is left out"), HasSubstr("the samples are left out"),
                    HasSubstr("FID against sample count is left out")));
}

TEST(Plot, DrawsWhatItCanOfAnyNumbers) {
  const double huge = std::numeric_limits<double>::infinity();
  const std::vector<std::vector<PlotPoint>> cases{{},
                                                  {{1, 1}},
                                                  {{0, 0, 0, 0}, {0, 0}},
                                                  {{1, kAbsent}, {-1, huge}, {2, 3, -huge, huge}},
                                                  {{1e-30, 1e30}, {1e30, 1e-30}}};
  for (const auto& points : cases) {
    for (const bool logarithmic : {false, true}) {
      const PlotAxis axis{.label = "#<&\xFF" + std::string(9000, 'x'), .logarithmic = logarithmic};
      testing::internal::CaptureStderr();
      EXPECT_THAT(draw({{kMarkup, axis, axis, {{kMarkup, points}, {"", points, PlotSeries::Style::kCurve}}}},
                       PlotFormat::kSvg),
                  testing::EndsWith("</svg>\n"));
      EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
    }
  }
}

TEST_F(Report, ARealRunGivesOneOfflineFileAndRecordsThatRebuildIt) {
  const Json rows = json({"run", "small.yaml", "samples=20", "--out", "first/run"})["rows"];
  ASSERT_THAT(ballast({"report", "first/run", "-o", "out/a.html", "-o", "out/a.md", "--figures", "figures",
                       "--records", "second/run"}),
              Exits(0));
  const std::string page = read_text(folder / "out/a.html");
  for (const char* part : {"Metrics against scale", "Precision against recall",
                           "<h3>FID against sample count", "Cost", "Provenance", "denoiser.weights_sha256"})
    EXPECT_THAT(page, HasSubstr(part));
  EXPECT_THAT(page, AllOf(Not(HasSubstr("left out")), Not(HasSubstr("<script")), Not(HasSubstr("url("))));
  EXPECT_EQ(occurrences(page, "src=\""), occurrences(page, "src=\"data:"));
  EXPECT_EQ(occurrences(page, "href=\""), occurrences(page, "href=\"#"));
  EXPECT_EQ(occurrences(page, "data:image/png"), 10 * rows.size());
  EXPECT_THAT(read_text(folder / "figures/grid-raw.svg"), HasSubstr("<svg"));

  const Json half = json({"run", "small.yaml", "samples=10", "--only", "raw", "--out",
                          "first/run"})["rows"][0]["metrics"]["fid"];
  const Json point = Store(folder / "second/run").record("raw")["fid_by_samples"][1];
  EXPECT_EQ(point[0], 10);
  EXPECT_NEAR(point[1], half["value"], 1e-6);

  for (const char* gone : {"first", "cache", "reference.npz"}) fs::remove_all(folder / gone);
  EXPECT_EQ(ballast({"report", "second/run"}).out, read_text(folder / "out/a.md"));
  EXPECT_TRUE(ballast({"report", "second/run", "--format", "html"}).out == page);
  for (const auto& file : files("second", "")) {
    EXPECT_EQ(occurrences(read_text(file), folder.path()) +
                  occurrences(read_text(file), source_path("experiments")),
              0)
        << file;
  }
}

TEST_F(Report, AStoreOfTheFirstFormatReports) {
  fs::copy(source_path("tests/data/store_v1"), folder / "run", fs::copy_options::recursive);
  write_reports(Store(folder / "run"));
  EXPECT_THAT(read_text(folder / "run/report.md"), HasSubstr("**52.73** [3.22, 261.33]"));
  EXPECT_THAT(read_text(folder / "run/report.tex"), HasSubstr("\\textbf{52.73}"));
  EXPECT_EQ(occurrences(made("out.html"), "data:image/png"), 14);
}

TEST_F(Report, BadInputIsNamedAndNothingIsLost) {
  add("raw", 5);
  put(folder / "odd/run.json",
      R"({"format_version": 1, "rows": [{"name": "a", "samples": 1, "metrics": {}}]})");
  const fs::path run = folder / "run";
  const std::string before = read_text(run / "run.json");
  const std::vector<std::pair<ReportOptions, std::string>> cases{
      {{.runs = {folder / "odd"}}, "odd/run.json holds a record"},
      {{.runs = {run}, .only = {"raw,rew"}}, "no row 'rew'"},
      {{.runs = {run}, .outputs = {folder / "a.pdf"}}, "give --format"},
      {{.runs = {run}, .outputs = {run}}, "takes a file's name"},
      {{.runs = {run}, .format = ReportFormat::kCsv, .outputs = {run / "run.json"}}, "a file of a run"},
      {{.runs = {run}, .effects = true}, "is for CSV"},
      {{.runs = {run}, .figures = run / "run.json"}, "takes a folder"},
      {{.runs = {run}, .records = run}, "a new folder"}};
  for (const auto& wrong : cases)
    EXPECT_THAT(message_of<InputError>([&] { report_command(wrong.first); }), HasSubstr(wrong.second));
  EXPECT_EQ(read_text(run / "run.json"), before);
  EXPECT_THAT(ballast({"report", "run", "nowhere"}), Fails(2, "nowhere is not a run"));
}

}  // namespace
}  // namespace ballast::test
