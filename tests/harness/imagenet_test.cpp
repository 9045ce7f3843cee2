// The ImageNet experiment on full-size files in the official formats, with the golden formula's weights.
#include <ATen/ops/eye.h>
#include <caffe2/serialize/inline_container.h>

#include "tests/harness/sandbox.h"

namespace ballast::test {
namespace {

template <class Number>
std::string bytes_of(Number number) {
  return {reinterpret_cast<const char*>(&number), sizeof(number)};
}

std::string pickled(const std::string& text) {
  return "X" + bytes_of(static_cast<uint32_t>(text.size())) + text;
}
std::string pickled(int64_t number) { return "J" + bytes_of(static_cast<int32_t>(number)); }
std::string pickled(at::IntArrayRef numbers) {
  std::string tuple = "(";
  for (const int64_t number : numbers) tuple += pickled(number);
  return tuple + "t";
}

/// An OrderedDict of float32 tensors, each with a storage named after it.
std::string pickled(const StateDict& state, const std::string& prefix, bool legacy) {
  std::string items;
  for (const auto& [name, tensor] : state) {
    items += fmt::format(
        "{}ctorch._utils\n_rebuild_tensor_v2\n(({}ctorch\nFloatStorage\n{}{}{}{}tQ{}{}{}\x89"
        "ccollections\nOrderedDict\n)RtR",
        pickled(prefix + name), pickled("storage"), pickled(name), pickled("cuda:0"), pickled(tensor.numel()),
        legacy ? "N" : "", pickled(int64_t{0}), pickled(tensor.sizes()), pickled(tensor.strides()));
  }
  return "ccollections\nOrderedDict\n)R(" + items + "u";
}

/// With a `key`, the state dict sits under it, beside an empty one.
void save_zip(const std::filesystem::path& path, const StateDict& state, const std::string& key = "",
              const std::string& prefix = "") {
  std::string object = pickled(state, prefix, false);
  if (!key.empty())
    object = "}(" + pickled(key) + object + pickled("model") + pickled({*state.begin()}, "", false) + "u";
  object = "\x80\x02" + object + ".";
  caffe2::serialize::PyTorchStreamWriter writer(path);
  writer.writeRecord("data.pkl", object.data(), object.size());
  for (const auto& [name, tensor] : state)
    writer.writeRecord("data/" + name, tensor.data_ptr(), tensor.nbytes());
  writer.writeEndOfFile();
}

void save_legacy(const std::filesystem::path& path, const StateDict& state) {
  std::ofstream file(path, std::ios::binary);
  const std::string header = read_text(golden_path("files/state_legacy.pt"));
  file << header.substr(0, header.find("\x80\x02"
                                       "ccollections"))
       << "\x80\x02" << pickled(state, "", true) << ".\x80\x02](";
  for (const auto& [name, tensor] : state) file << pickled(name);
  file << "e.";
  for (const auto& [name, tensor] : state) {
    file << bytes_of(tensor.numel());
    file.write(static_cast<const char*>(tensor.data_ptr()), static_cast<std::streamsize>(tensor.nbytes()));
  }
}

using OfficialFiles = Sandbox;

TEST_F(OfficialFiles, ImageNet64RunsFromYamlToTable) {
  const auto cache = folder / "cache";
  std::filesystem::create_directories(cache);
  save_zip(cache / "64x64_diffusion.pt", formula_weights("adm64"));
  save_zip(cache / "64x64_classifier.pt", formula_weights("classifier64"));
  save_legacy(cache / "weights-inception-2015-12-05-6726825d.pth", formula_weights("inception"));
  const auto moments = [](int64_t width) {
    return std::pair(pattern("mu", width), at::eye(width, at::kDouble));
  };
  const auto [mu, sigma] = moments(2048);
  const auto [mu_s, sigma_s] = moments(2023);
  write_images(cache / "VIRTUAL_imagenet64_labeled.npz",
               pattern("reference", {6, 64, 64, 3}).add(1).mul(128).to(at::kByte),
               {{"mu", mu}, {"sigma", sigma}, {"mu_s", mu_s}, {"sigma_s", sigma_s}});

  environment.emplace_back("OMP_NUM_THREADS=2");
  const Finished finished = ballast({"run", "imagenet64", "samples=4", "steps=2", "batch=2", "--only",
                                     "raw,filter_suppressed", "--out", "run"});
  ASSERT_THAT(finished, Exits(0));
  EXPECT_THAT(
      finished.out,
      testing::ContainsRegex(
          "extractor inception, protocol adm.*\n\nrow +FID +sFID +precision +recall\nraw \\* +[0-9]"));
  EXPECT_THAT(finished.out, testing::AllOf(HasSubstr("stored statistics"), HasSubstr("a guess")));
  EXPECT_NE(exported("run", "raw"), exported("run", "filter_suppressed"));
}

TEST_F(OfficialFiles, AUsersDenoiserMaySitUnderAKeyAndAPrefix) {
  save_zip(folder / "own.pt", formula_weights("adm_plain"), "ema", "module.");
  put(folder / "own.yaml", R"(
denoiser: {weights: own.pt, image_size: 64, width: 32, multipliers: [1, 2, 3, 4], blocks: 1, attention: [16], heads: 2,
           scale_shift: false, resampling: convolution, learned_variance: false, prediction: v, betas: [0.1, 0.5, 0.9]}
reference: reference.npz
extractor: fashion
samples: 2
batch: 2
steps: 3
methods: {ddpm: {}, ddim: {solver: ddim}}
)");
  EXPECT_THAT(ballast({"run", "own.yaml"}), Fails(2, "ema"));
  EXPECT_THAT(ballast({"run", "own.yaml", "denoiser.key=ema"}), Fails(2, "denoiser.prefix=module."));
  const Json rows = json({"run", "own.yaml", "denoiser.key=ema", "denoiser.prefix=module."})["rows"];
  EXPECT_NE(rows[0]["metrics"]["fid"], rows[1]["metrics"]["fid"]);
  EXPECT_FALSE(rows[0]["metrics"].contains("accuracy"));
}

}  // namespace
}  // namespace ballast::test
