// Every command, method, guide and network family on a GPU: a real one, or else the stand-in.
#include <ATen/TensorOperators.h>

#include <regex>

#include "formats/checkpoint_writer.h"
#include "harness/experiment/experiment.h"
#include "tests/harness/sandbox.h"

namespace ballast::test {
namespace {

using testing::AllOf;

constexpr const char* kEverything = R"(
x-adm: &adm {image_size: 20, width: 32, multipliers: [1], blocks: 1, attention: [], head_channels: 32}
x-unet: &unet {<<: *adm, preset: adm256, labels: 6, weights: adm.pt}
x-classifier: &classifier {<<: *adm, preset: classifier256, classes: 5, weights: classifier.pt}
x-classes: &classes {denoiser: *unet, guide: *classifier}
x-images: &images {denoiser: {<<: *unet, label: 0}}
x-dit: &dit
  denoiser: {preset: dit256, image_size: 10, width: 16, blocks: 1, heads: 2, weights: dit.pt}
  decoder: {widths: [32, 32], blocks: 1, weights: vae.pt}
  guide: *classifier
reference: reference.npz
extractor: fashion
samples: 4
batch: 2
steps: 2
scale: 1
methods:
  unguided: {<<: *classes, guidance: none, solver: ddim}
  noised: {<<: *classes, guidance: noised}
  raw: {<<: *classes, precision: bfloat16}
  filter: {<<: *classes, filter: both, suppression: 1, scale: 400, trace: 2}
  rescale: {<<: *classes, filter: second, rescale: true}
  cfg: {<<: *classes, cfg: 2, denoiser: {<<: *unet, null_label: 5}}
  ed_dpm: {<<: *classes, method: ed_dpm}
  freedom: {<<: *classes, method: freedom, passes: 2, window: "0,999"}
  plug_and_play: {<<: *classes, method: plug_and_play}
  universal: {<<: *classes, method: universal, passes: 1, refinements: 1}
  dps: {<<: *classes, method: dps}
  tfg: {<<: *classes, method: tfg, refinements: 1, smoothing_draws: 2}
  inpainting: {<<: *images, guide: inpainting}
  super_resolution: {<<: *images, guide: super_resolution}
  style: {<<: *images, guide: {preset: style, width: 8, weights: vgg.pt, content: reference.npz, style: reference.npz}}
  dit: {<<: *dit, cfg: 1.5, filter: both}
  dit_tfg: {<<: *dit, method: tfg, refinements: 1}
  scripts:
    denoiser: {script: denoiser.pt, image_size: 20, channels: 3}
    guide: {script: logits.pt, classes: 3, input_size: 7}
    guides: {bright: {script: bright.pt}}
    rule: {script: rule.pt}
    judge: {script: logits.pt, classes: 3}
    extractor: {script: logits.pt}
)";

class OnGpu : public Sandbox {
 protected:
  void SetUp() override {
    use_standin();
    show_gpus(1);
    if (!on_gpu()) GTEST_SKIP() << "a build with CUDA has no stand-in, and there is no GPU";
    write_fashion("reference.npz", 0, 12);
  }

  /// Writes all.yaml and its networks.
  void write_everything() const {
    put(folder / "all.yaml", kEverything);
    // The devices are those that a trace would have kept.
    script("denoiser.pt",
           "def forward(self, x, t):\n    return x * torch.ones([1], device=torch.device('cuda:5')) * 0.9\n");
    script(
        "logits.pt",
        "def forward(self, x):\n    return x.mean([2, 3]) * torch.arange(3, device=torch.device('cpu'))\n");
    script("bright.pt", "def forward(self, x):\n    return x.mean([1, 2, 3])\n");
    script("rule.pt", "def forward(self, g):\n    return g.tanh()\n");
    for (const auto& row : load_experiment({folder / "all.yaml"}).rows) {
      for (const auto* network : row.networks()) {
        if (network->family != NetworkSettings::Family::kScript)
          put_weights(network->weights.path, layout_for(*network));
      }
    }
  }

  /// Two ranks, each on a GPU of its own if there are two.
  Json on_two(const Words& arguments) {
    show_gpus(2);
    Json result = json(arguments + Words{"--ranks", "2"});
    EXPECT_GE(gpus, on_standin() ? 2 : 1);
    gather_ = gpus == 2 ? "NCCL" : "MPI";
    show_gpus(1);
    return result;
  }

  void expect_same_rows(const Json& rows, const std::string& run, const Json& others,
                        const std::string& other) const {
    ASSERT_EQ(others.size(), rows.size());
    for (size_t i = 0; i < rows.size(); ++i) {
      const std::string name = rows[i].at("name");
      EXPECT_TRUE(images_of(other, name).equal(images_of(run, name))) << name << " in " << other;
      EXPECT_EQ(others[i].at("metrics"), rows[i].at("metrics")) << name << " in " << other;
    }
  }

  std::string gather_;
};

TEST_F(OnGpu, TheMainJobGivesTheSameBytesOnOneRankAndOnTwo) {
  const Words job{"run", "fashion", "samples=4", "batch=2", "steps=3", "reference=reference.npz", "--out"};
  const Json one = json(job + Words{"one"})["rows"], two = on_two(job + Words{"two"})["rows"];
  ASSERT_EQ(one.size(), 10);
  expect_same_rows(one, "one", two, "two");
  EXPECT_EQ(two[0]["provenance"]["gather"], gather_);
  for (const Json& row : two) {
    EXPECT_EQ(row["precision"], "fp16");
    EXPECT_EQ(row["redone"], 0);
    EXPECT_THAT(row["sampled_by"][0]["device"].get<std::string>(), Not(HasSubstr("CPU")));
  }
  if (!on_standin()) return;
  // Its timed kernels round otherwise, so the test above can fail.
  json(job + Words{"timed", "deterministic=false", "--only", "filter"});
  EXPECT_FALSE(images_of("timed", "filter").equal(images_of("one", "filter")));
}

TEST_F(OnGpu, EveryRowIsTheSameOnTwoGpusAndWithoutGraphs) {
  write_everything();
  const Json rows = json({"run", "all.yaml", "--out", "one"})["rows"];
  expect_same_rows(rows, "one", on_two({"run", "all.yaml", "--out", "two"})["rows"], "two");
  expect_same_rows(rows, "one", json({"run", "all.yaml", "graph=false", "--out", "eager"})["rows"], "eager");
  for (const Json& row : rows) EXPECT_EQ(row["redone"], 0) << row["name"];
}

TEST_F(OnGpu, EveryRowInFloat32IsTheCpus) {
  write_everything();
  const Words run{"run",       "all.yaml", "precision=float32", "methods.raw.precision=float32",
                  "samples=2", "--out"};
  json(run + Words{"cpu", "--device", "cpu"});
  const Json rows = json(run + Words{"gpu"})["rows"];
  for (const Json& row : rows) {
    const auto apart = images_of("gpu", row["name"]) - images_of("cpu", row["name"]);
    EXPECT_LT(apart.abs().mean().item<float>(), 0.5) << row["name"];
  }
}

TEST_F(OnGpu, AStepMakesNoWait) {
  if (!on_standin()) GTEST_SKIP() << "only the stand-in counts them";
  write_everything();
  environment.emplace_back("STANDIN_COUNTS=1");
  const auto counts = [](const Finished& finished) {
    std::smatch found;
    const std::regex total(R"((\d+) launches +\d+ bytes +(\d+) waits  total)");
    TORCH_CHECK(finished.status == 0 && std::regex_search(finished.err, found, total), finished);
    return std::pair(std::stoll(found[1]), std::stoll(found[2]));
  };
  for (const auto& row : load_experiment({folder / "all.yaml"}).rows) {
    const Words sample{"sample", "all.yaml", "--only", row.name, "-n", "1", "-o"};
    Process shorter(command(sample + Words{"shorter.png", "steps=3"})),
        longer(command(sample + Words{"longer.png", "steps=5"}));
    const auto [launches, waits] = counts(shorter.wait());
    const auto [more_launches, more_waits] = counts(longer.wait());
    EXPECT_GT(more_launches, launches) << row.name;
    EXPECT_EQ(more_waits, waits) << row.name;
  }
}

TEST_F(OnGpu, EveryOtherCommandRuns) {
  write_everything();
  put(folder / "train.yaml",
      "data: reference.npz\nsteps: 2\nbatch: 4\nlearning_rate: 1e-3\nema: 0.9\nclip: 1\n");
  const std::string small = "={preset: fashion, image_size: 8, multipliers: [1]}";
  for (const int count : {1, 2}) {
    show_gpus(count);
    const auto out = [&](const std::string& name) { return name + std::to_string(count); };
    const Words row{"all.yaml", "--only", "filter"};
    for (const Words& job : std::vector<Words>{
             Words{"run"} + row + Words{"--out", out("run")},
             Words{"tune"} + row +
                 Words{"tune.samples=16", "batch=16", "methods.filter.suppression=0", "--out", out("tune")},
             Words{"equivalence"} + row +
                 Words{"--precision", "float32", "--metrics", "accuracy", "--tolerance", "2", "--out",
                       out("twins")},
             {"score", out("run"), "--reference", "reference.npz", "--extractor", "fashion"},
             {"reference", "reference.npz", "--extractor", "fashion", "-o", out("reference") + ".npz"},
             {"doctor"},
             {"train", "train.yaml", "denoiser" + small, "--out", out("denoiser")},
             {"train", "train.yaml", "guide" + small, "precision=bfloat16", "deterministic=true", "--out",
              out("guide")}}) {
      EXPECT_THAT(ballast(job + Words{"--device", "cuda", "--ranks", std::to_string(count)}), Exits(0))
          << job[0];
    }
    for (const Words& alone : std::vector<Words>{
             Words{"sample"} + row + Words{"-n", "2", "--device", "cuda"},
             {"bench", "fashion", "--batch", "1", "--steps", "2", "--repeats", "1", "--device", "cuda"},
             Words{"run"} + row + Words{"--dry-run"},
             Words{"submit"} + row + Words{"--print"},
             {"status", out("run")},
             {"export", out("run"), "-o", out("exported")},
             {"report", out("run")},
             {"compare", "run1", out("run")}}) {
      EXPECT_THAT(ballast(alone), Exits(0)) << alone[0];
    }
  }
}

TEST_F(OnGpu, TheHalfPrecisionGradientIsSoundAtEveryLevel) {
  write_fashion("reference.npz", 0, 70);
  const Finished finished = ballast({"equivalence", "small.yaml", "--only", "raw", "samples=2", "steps=5",
                                     "--precision", "float32", "--json"});
  const Json levels = Json::parse(finished.out)["step_errors"]["raw/precision=float32"]["levels"];
  ASSERT_EQ(levels[0]["timestep"], 999);
  for (const Json& level : levels)
    EXPECT_THAT(level["gradient"]["median"].get<double>(), AllOf(testing::Gt(0), testing::Le(0.15))) << level;
}

TEST_F(OnGpu, SamplesThatOverflowAreMadeWhollyInFloat32AndCounted) {
  write_everything();
  // So large that the style's targets overflow too.
  StateDict vgg = read_checkpoint(folder / "vgg.pt");
  vgg["2.weight"] = vgg["2.weight"] * 1e6;
  write_checkpoint(folder / "large.pt", vgg);
  const Words style{
      "all.yaml", "--only", "style", "methods.style.guide.weights=large.pt", "methods.style.scale=1e-12",
      "--out",    "run"};
  EXPECT_EQ(json(Words{"run"} + style + Words{"samples=1"})["rows"][0]["redone"], 1);
  const Finished more = ballast(Words{"run"} + style + Words{"samples=3"});
  EXPECT_THAT(more.out, HasSubstr("3 of the 3 samples of style overflowed in fp16"));
  EXPECT_THAT(read_text(folder / "run/report.md"), HasSubstr("overflowed in fp16"));
  const auto redone = images_of("run", "style");

  const Finished twins =
      ballast(Words{"equivalence"} + style + Words{"samples=3", "batch=1", "--precision", "float32"});
  EXPECT_THAT(twins, Exits(3));
  EXPECT_THAT(twins.out, HasSubstr("3 of 3 samples overflowed in fp16"));
  EXPECT_TRUE(images_of("run", "style/precision=float32").equal(redone));
}

TEST_F(OnGpu, ABatchIsFittedOnceAndThenKept) {
  if (!on_standin()) GTEST_SKIP() << "only the stand-in's memory can be limited";
  const Words row{"run", "small.yaml", "--only", "raw", "steps=2", "samples=8", "--out"};
  const auto within = [&](int megabytes, const Words& more) {
    return Process(command(row + more, {fmt::format("STANDIN_MEMORY_MB={}", megabytes)})).wait();
  };
  const Finished fitted = within(30, {"fitted", "batch=16", "--json"});
  ASSERT_THAT(fitted, Fails(0, "since 16 does not fit the GPU"));
  const int64_t batch = Json::parse(fitted.out)["rows"][0]["batch"];
  EXPECT_THAT(batch, AllOf(testing::Gt(1), testing::Lt(16)));
  json(row + Words{"roomy", fmt::format("batch={}", batch)});
  EXPECT_TRUE(images_of("roomy", "raw").equal(images_of("fitted", "raw")));

  EXPECT_THAT(within(20, {"fitted", "samples=9"}), Fails(1, "keeps the batch that it began with"));
  EXPECT_EQ(stored("fitted"), 8);
  EXPECT_THAT(within(14, {"nothing"}), Fails(1, "need a larger GPU"));
  // A sample that overflows needs float32 networks, for which the fitted batch has left no room.
  StateDict guide = read_checkpoint(source_path("experiments/fashion/classifier_clean.pt"));
  guide["input_blocks.0.0.weight"] = guide["input_blocks.0.0.weight"] * 1e6;
  write_checkpoint(folder / "large.pt", guide);
  EXPECT_THAT(within(30, {"redone", "batch=8", "guide.weights=large.pt"}).out,
              HasSubstr("8 of the 8 samples"));
  // A row that need not repeat takes its batch in slices instead.
  json(row + Words{"timed", "deterministic=false", "batch=16"});
  EXPECT_THAT(within(30, {"timed", "deterministic=false", "samples=17"}),
              Fails(0, "for 8 samples at a time"));
}

TEST_F(OnGpu, AScriptThatCannotRepeatIsRefusedWithTheWayOut) {
  script("pool.pt",
         "def forward(self, x):\n    return torch.adaptive_avg_pool2d(x, [3, 3]).mean([1, 2, 3])\n");
  const Words run{"run",   "small.yaml", "--only", "raw", "samples=2", "guide={script: pool.pt}",
                  "--out", "run"};
  EXPECT_THAT(ballast(run), AllOf(Fails(2, "adaptive_avg_pool2d"), Fails(2, "deterministic: false")));
  EXPECT_THAT(ballast(run + Words{"deterministic=false"}), Exits(0));
}

}  // namespace
}  // namespace ballast::test
