// Users' TorchScript files in every role, the guides that restore images, traces and `sample`.
#include <ATen/TensorOperators.h>

#include "formats/arrays.h"
#include "formats/image_source.h"
#include "formats/png.h"
#include "harness/store/hdf5_file.h"
#include "tests/harness/sandbox.h"

namespace ballast::test {
namespace {

class OwnModels : public Sandbox {
 protected:
  Json rows(const std::string& yaml) const {
    put(folder / "own.yaml", "extends: small.yaml\n" + yaml);
    return json({"run", "own.yaml", "--out", "run"})["rows"];
  }

  [[nodiscard]] at::Tensor images(const std::string& row) const { return images_of("run", row); }
};

TEST_F(OwnModels, ThePapersFilterAsARuleMatchesTheBuiltInOne) {
  script("rule.pt", R"(
def forward(self, g: Tensor, x: Tensor, clean: Tensor, n: int, schedule: Dict[str, float],
            state: List[Tensor], p: Dict[str, float]):
    m, v = (state[0], state[1]) if len(state) > 0 else (torch.zeros_like(g), torch.zeros_like(g))
    m = p["eta_m"] * m + (1 - p["eta_m"]) * g
    v = 0.75 * v + 0.25 * g * g
    filtered = 0.001 * m / (1 - p["eta_m"] ** n) / ((v / (1 - 0.75 ** n)).sqrt() + 1e-8)
    return filtered * (n - 1) / schedule["steps"], [m, v]
)");
  rows(
      "steps: 4\nscale: 400\nmethods:\n  built_in: {filter: both, suppression: 1}\n"
      "  own: {rule: {script: rule.pt, parameters: {eta_m: [0.5, 0.9]}}}");
  const auto built_in = images("built_in");
  EXPECT_LE((images("own/rule.parameters.eta_m=0.5") - built_in).abs().max().item<float>(), 1);
  EXPECT_GT((images("own/rule.parameters.eta_m=0.9") - built_in).abs().max().item<float>(), 10);
}

TEST_F(OwnModels, ServeAsDenoiserGuideExtractorAndJudge) {
  script("denoiser.pt",
         "def forward(self, x, t):\n    return {'sample': x * (0.9 + t.view(-1, 1, 1, 1) / 1e4)}\n");
  script("bright.pt", "def forward(self, x):\n    return x.mean([1, 2, 3])\n");
  // It sees three channels of 7 pixels, and says class 1 if they are normalised as declared.
  script("classifier.pt", R"(
def forward(self, x):
    assert x.size(1) == 3 and x.size(2) == 7
    red, green = x[:, 0].mean([1, 2]), x[:, 1].mean([1, 2])
    return torch.stack([(green - (red - 1) / 2).abs() - 1, red * 0 - 0.9], 1)
)");
  script("features.pt", "def forward(self, x):\n    return x.mean([1, 2])\n");
  put(folder / "own.yaml", R"(
denoiser: {script: denoiser.pt, image_size: 28, channels: 1}
extractor: {script: features.pt, input_size: 5}
x-input: &input {script: classifier.pt, classes: 2, input_size: 7, mean: [0, 1, 0], std: [1, 2, 1]}
judge: *input
classes: 2
reference: reference.npz
samples: 7
steps: 3
methods:
  plain: {}
  bright: {guide: {script: bright.pt}, scale: 500}
  both: {guide: {script: bright.pt, weight: 2}, guides: {label: *input}, scale: 250}
)");
  const Json all = json({"run", "own.yaml", "--out", "run"})["rows"];
  EXPECT_GT(images("bright").mean().item<float>(), images("plain").mean().item<float>() + 5);
  EXPECT_LE((images("both") - images("bright")).abs().mean().item<float>(), 0.5);
  EXPECT_NEAR(all[0]["metrics"]["accuracy"]["value"].get<double>(), 3.0 / 7, 1e-9);
  const Json scored = json({"score", "run:plain", "--reference", "reference.npz", "--extractor", "script",
                            "--weights", "features.pt", "--input-size", "5"});
  EXPECT_NEAR(scored["metrics"]["fid"]["value"].get<double>(),
              all[0]["metrics"]["fid"]["value"].get<double>(), 1e-5);

  EXPECT_THAT(ballast({"bench", "fashion", "denoiser={script: denoiser.pt, image_size: 28, channels: 1}",
                       "--steps", "2"}),
              Exits(0));

  script("detached.pt", "def forward(self, x):\n    return x.detach().mean([1, 2, 3])\n");
  for (const auto& [change, cause] :
       {std::pair{"methods.bright.guide.script=reference.npz", "not a TorchScript module"},
        {"methods.bright.guide.script=detached.pt", "no gradient"},
        {"denoiser.learned_variance=true", "must be [2, 2, 28, 28]"},
        {"denoiser.labels=2", "it must take 3"},
        {"judge.input_size=8", "classifier.pt failed"}}) {
    EXPECT_THAT(ballast({"run", "own.yaml", "--only", "bright", "batch=2", change}), Fails(2, cause));
  }
}

TEST_F(OwnModels, RestorationBeatsTheUnguidedError) {
  auto mask = pattern("mask", {28, 28, 1}).mul(0).to(at::kByte);
  mask.narrow(0, 14, 14).fill_(255);
  write_png(folder / "mask.png", mask);
  const Json all = rows(R"(
samples: 4
batch: 4
steps: 16
method: dps
scale: [0, 2]
methods:
  hole: {guide: {preset: inpainting, mask: mask.png}}
  blur: {guide: super_resolution}
)");
  const auto error = [&](int row) { return all[row]["metrics"]["rmse"]["value"].get<double>(); };
  EXPECT_LT(error(1), 0.9 * error(0));
  EXPECT_LT(error(3), 0.7 * error(2));
  const auto truth = read_npz(folder / "reference.npz", {"arr_0"}).at("arr_0").narrow(0, 0, 4);
  const auto lower_half = (images("hole/scale=2") - truth).narrow(1, 14, 14) / 255;
  EXPECT_NEAR(error(1), lower_half.square().mean({1, 2, 3}).sqrt().mean().item<double>(), 1e-6);
}

TEST_F(OwnModels, ATraceFollowsTheStoredSamplesAndSampleDrawsTheSameOnes) {
  const Json row = rows("trace: 3\nmethods: {filter: {filter: both, scale: 400}}")[0];
  const Hdf5File trace(folder / "run" / row["trace"].get<std::string>());
  const auto stored = images("filter").narrow(0, 0, 3);
  EXPECT_TRUE(trace.read("states", 0, 3).select(1, -1).to(at::kFloat).equal(stored));
  const auto cosines = trace.read("cosine_filtered", 0, 3);
  EXPECT_TRUE(cosines.select(1, 0).isnan().all().item<bool>());
  EXPECT_TRUE(cosines.slice(1, 1).abs().le(1).all().item<bool>());
  // The first filtered gradient is λ times the raw one's sign.
  EXPECT_NEAR(trace.read("norm_filtered", 0, 1)[0][0].item<double>(), 400 * 0.001 * 28, 0.1);

  ASSERT_THAT(ballast({"sample", "own.yaml", "-n", "2", "-o", "pictures", "reference=absent.npz"}), Exits(0));
  EXPECT_TRUE(open_images(folder / "pictures")->read(0, 2)[0].to(at::kFloat).equal(stored.narrow(0, 0, 2)));
  ASSERT_THAT(ballast({"sample", "own.yaml", "-n", "2", "--labels", "7"}), Exits(0));
  EXPECT_EQ(open_images(folder / "samples.png")->read(0, 1)[0].size(2), 58);
  EXPECT_THAT(ballast({"sample", "own.yaml", "--labels", "10"}), Fails(2, "10 classes"));
  EXPECT_THAT(ballast({"sample", "small.yaml"}), Fails(2, "raw, filter"));
}

TEST_F(OwnModels, ClassifierFreeGuidanceAtZeroIsTheNullClass) {
  rows(
      "guidance: none\nmethods: {free: {denoiser: {label: target}, cfg: [0, 3], variance: fixed_small}, "
      "fixed: {variance: fixed_small}}");
  EXPECT_LE((images("free/cfg=0") - images("fixed")).abs().max().item<float>(), 1);
  EXPECT_GT((images("free/cfg=3") - images("fixed")).abs().max().item<float>(), 10);
}

}  // namespace
}  // namespace ballast::test
