// The paper's experiments from YAML to table, on narrow networks with formula weights.
#include <fmt/ranges.h>

#include "formats/checkpoint_writer.h"
#include "formats/png.h"
#include "harness/experiment/experiment.h"
#include "harness/run/guide_images.h"
#include "networks/adm.h"
#include "networks/vgg.h"
#include "tests/harness/sandbox.h"

namespace ballast::test {
namespace {

using Family = NetworkSettings::Family;

class Paper : public Sandbox {
 protected:
  Paper() {
    write_fashion("reference.npz", 0, 12);
    for (const std::string name : {"content/cat", "content/cat_2", "style/blue", "style/red", "style/cat"})
      put_picture(name + ".png", name);
  }

  void put_picture(const std::string& path, const std::string& seed) const {
    std::filesystem::create_directories((folder / path).parent_path());
    write_png(folder / path, pattern(seed, {40, 48, 3}).add(1).mul(128).to(at::kByte));
  }

  /// Overrides that make every network of an experiment narrow, with their files.
  [[nodiscard]] Words narrowed(const std::string& experiment, const Words& inputs = {}) const {
    const std::string adm =
        "image_size: 20, width: 32, multipliers: [1], blocks: 1, attention: [], head_channels: 32";
    const auto weights = [&](const std::string& name) {
      return fmt::format("weights: '{}'", (folder / (name + ".pt")).string());
    };
    Words overrides =
        inputs + Words{"steps=2", "batch=4", "extractor=fashion", "tune.samples=16", "samples=4"};
    for (const auto& row : load_experiment({experiment, inputs}).rows) {
      if (!row.not_run.empty()) continue;
      const bool style = row.guides[0].has_images();
      std::string keys = style
                             ? fmt::format("denoiser: {{{}, {}}}, guide: {{width: 4, {}}}, tune.samples: 16",
                                           adm, weights("prior"), weights("vgg"))
                             : fmt::format("reference: reference.npz, guide: {{{}, classes: 5, {}}}, ", adm,
                                           weights("classifier"));
      if (row.decoder) {
        keys += fmt::format(
            "denoiser: {{image_size: 10, width: 16, blocks: 1, heads: 2, {}}}, decoder: {{widths: [32, 32], "
            "blocks: 1, {}}}",
            weights("dit"), weights("vae"));
      } else if (!style) {
        keys += fmt::format("denoiser: {{{}, labels: 5, schedule: linear, qkv_order: legacy, {}}}", adm,
                            weights("adm"));
      }
      overrides.push_back(fmt::format("methods.{}={{{}}}", row.name, keys));
    }
    for (const auto& row : load_experiment({experiment, overrides}).rows) {
      for (const auto* network : row.not_run.empty() ? row.networks() : std::vector<const NetworkSettings*>())
        put_weights(network->weights.path, layout_for(*network));
    }
    return overrides;
  }

  const Words style_inputs{"inputs.wikiart=prior.pt", "inputs.content=" + (folder / "content").string(),
                           "inputs.style=" + (folder / "style").string()};
};

TEST_F(Paper, EveryTablePlansWithoutWeights) {
  std::set<std::string> names;
  for (const auto& [table, least] :
       {std::pair{"table1", 10}, {"table2", 1}, {"table3", 23}, {"table4", 8}, {"table5", 2}, {"cost", 5}}) {
    const Json plan = json({"run", std::string("paper/") + table, "--dry-run"});
    int published = 0;
    for (const Json& row : plan["rows"]) {
      EXPECT_TRUE(names.insert(row["name"]).second)
          << "tables that share a folder would replace " << row["name"];
      const bool quoted = row.contains("not_run") &&
                          row["not_run"].get<std::string>().find("ballast train") == std::string::npos;
      published += row.contains("published") && !quoted ? 1 : 0;
      // Only a control may have a scale that was not tuned here.
      if (row["tuned"] == true && !quoted) {
        EXPECT_THAT(row["name"].get<std::string>(), testing::ContainsRegex("unguided|adm_scale"));
      }
    }
    EXPECT_GE(published, least) << table;
    EXPECT_EQ(plan["missing"].empty(), table == std::string("table2")) << table;
  }
}

TEST_F(Paper, TheImageNetTablesTuneSampleAndScore) {
  // Rows that have become the same share their trials and samples, as they share a folder.
  for (const std::string table :
       {"paper/table1", "paper/table3", "paper/table4", "paper/table5", "paper/cost"}) {
    const Json rows = json(Words{"run", table, "--out", "run"} + narrowed(table))["rows"];
    for (const Json& row : rows) {
      SCOPED_TRACE(table + " " + row["name"].get<std::string>());
      EXPECT_TRUE(row.contains("table"));
      EXPECT_NE(row.contains("metrics"), row.contains("not_run"));
      if (row.contains("not_run")) continue;
      EXPECT_GT(row["metrics"]["fid"]["value"], 0);
      EXPECT_EQ(row["tuned"], true);
      EXPECT_NE(row.contains("tuning"),
                testing::Value(row["name"].get<std::string>(), testing::ContainsRegex("unguided|adm_scale")));
    }
  }
  EXPECT_EQ(ballast({"status", "run", "--pending"}).out, "0\n");
  EXPECT_THAT(ballast({"export", "run", "--only", "adm_ours_clean", "-o", "x.npz"}),
              Fails(2, "ballast train"));
}

TEST_F(Paper, StyleTransferScoresItsOwnAndOtherMethodsPairs) {
  Words overrides = narrowed("paper/table2", style_inputs);
  std::erase(overrides, "samples=4");
  // `score` takes only the real VGG's widths.
  overrides.insert(overrides.end(), {"methods.ours.guide.width=64", "tuned=false"});
  write_checkpoint(folder / "vgg.pt", formula_weights("vgg19"));
  const Words run = Words{"run", "paper/table2", "--out", "run", "--ranks", "2"} + overrides;
  const Json ours = json(run)["rows"][1];
  EXPECT_EQ(ours["samples"], 6);
  EXPECT_LT(ours["metrics"]["style_loss"]["low"], ours["metrics"]["style_loss"]["value"]);

  // The same pictures under another program's names have the same losses.
  ASSERT_THAT(ballast({"export", "run", "--only", "ours", "-o", "theirs"}), Exits(0));
  const Words score{"score", "--content", "content", "--style", "style", "--size",
                    "20",    "--weights", "vgg.pt",  "--out",   "run"};
  int index = 0;
  for (const char* content : {"cat", "cat_2"}) {
    for (const char* style : {"blue", "cat", "red"})
      std::filesystem::rename(folder / fmt::format("theirs/{:06}.png", index++),
                              folder / fmt::format("theirs/{}_stylized_{}.png", content, style));
  }
  const Json theirs = json(score + Words{"theirs", "--name", "AdaIN"});
  for (const char* loss : {"content_loss", "style_loss"}) {
    const double expected = ours["metrics"][loss]["value"];
    EXPECT_NEAR(theirs["metrics"][loss]["value"].get<double>(), expected, 1e-5 * expected);
  }
  EXPECT_EQ(theirs["reference_sha256"], ours["reference_sha256"]);
  EXPECT_EQ(theirs["published"]["content_loss"], 7.37);
  EXPECT_EQ(json(score + Words{"content", "--name", "Input"})["metrics"]["content_loss"]["value"], 0);
  EXPECT_TRUE(json(run)["rows"][3].contains("metrics")) << "running again keeps what was scored";

  std::filesystem::remove(folder / "theirs/cat_2_stylized_red.png");
  EXPECT_THAT(ballast(score + Words{"theirs"}), Fails(2, "cat_2.png in the style of red.png"));
}

TEST_F(Paper, TheStyleRowsOfTheAblationRunOnceTheirInputsAreGiven) {
  const Json rows = json(Words{"run", "paper/table3", "--only", "raw_style,filter_suppressed_style"} +
                         narrowed("paper/table3", style_inputs))["rows"];
  EXPECT_NE(rows[0]["metrics"]["content_loss"], rows[1]["metrics"]["content_loss"]);
  EXPECT_FALSE(rows[0]["metrics"].contains("fid"));

  const RowSettings row =
      load_experiment({"paper/table2", style_inputs + Words{"guide.diagonal=true"}, {"ours"}}).rows[0];
  const auto indices = make_batch(0, 6, {}, 0).indices;
  GuideImages images;
  const auto contents = images.originals(row.guides[0], {3, 8, 8}, indices),
             styles = images.styles(row.guides[0], {3, 8, 8}, indices);
  std::set<std::pair<float, float>> pairs;
  for (int i = 0; i < 6; ++i) pairs.emplace(contents[i].sum().item<float>(), styles[i].sum().item<float>());
  EXPECT_EQ(pairs.size(), 6);
  EXPECT_FALSE(contents[0].equal(contents[1]) || styles[0].equal(styles[1]));
}

TEST_F(Paper, DitRunsAtFullSize) {
  if (on_standin()) GTEST_SKIP() << "too large for the stand-in";
  std::filesystem::create_directories(folder / "cache/sd-vae-ft-ema");
  write_checkpoint(folder / "cache/DiT-XL-2-256x256.pt", formula_weights("dit_xl"));
  write_checkpoint(folder / "cache/sd-vae-ft-ema/diffusion_pytorch_model.safetensors",
                   formula_weights("vae_decoder"));
  write_checkpoint(folder / "cache/256x256_classifier.pt", formula_weights("classifier256"));
  environment.emplace_back("OMP_NUM_THREADS=2");
  const Json row =
      json({"run", "paper/table1", "--only", "dit_ours", "tuned=false", "samples=1", "steps=2", "batch=1",
            "extractor=fashion", "reference=reference.npz", "--out", "run"})["rows"][0];
  EXPECT_EQ(row["settings"]["denoiser"]["width"], 1152);
  EXPECT_GT(exported("run", "dit_ours").size(), 256 * 256 * 3);
}

}  // namespace
}  // namespace ballast::test
