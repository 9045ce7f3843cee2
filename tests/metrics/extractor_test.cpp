#include "metrics/extractor.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/zeros.h>
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include <fstream>

#include "formats/arrays.h"
#include "formats/error.h"
#include "metrics/extractors/inception.h"
#include "tests/metrics/helpers.h"
#include "tests/support/support.h"

namespace ballast {
namespace {

using nlohmann::json;
using test::relative_error;
using testing::AllOf;
using testing::HasSubstr;

/// [count, height, width, 3]. The first is the image behind the golden values.
at::Tensor formula_images(int64_t count, int64_t height, int64_t width) {
  return ((test::pattern("input", {count, 3, height, width}) + 1) * 128).to(at::kByte).permute({0, 2, 3, 1});
}

std::map<std::string, at::Tensor> fashion_images() {
  return read_npz(test::source_path("experiments/fashion/reference.npz"), {"arr_0", "arr_1"});
}

std::unique_ptr<Extractor> judge_on(at::Device device) {
  return load_extractor("fashion", test::source_path("experiments/fashion/judge.pt"), device);
}

void expect_golden(const Activations& result, const StateDict& golden, const std::string& suffix) {
  for (const auto& [name, values] :
       {std::pair{"pool", result.pool}, {"spatial", result.spatial}, {"logits", result.logits}}) {
    EXPECT_LT(relative_error(values.flatten(), golden.at(name + suffix).flatten()), 1e-4) << name << suffix;
  }
}

TEST(Inception, MatchesTheGoldenValuesAtAnyBatchSize) {
  const auto golden = read_checkpoint(test::golden_path("networks/inception.safetensors"));
  auto state = test::formula_weights("inception");
  state["Mixed_5b.branch1x1.bn.num_batches_tracked"] = at::zeros({}, at::kLong);
  for (const auto device : test::devices()) {
    const auto inception = make_inception(state, "formula", device, {.batch = 2});
    for (const auto& [height, width] : {std::pair{64, 64}, {256, 256}, {512, 384}}) {
      const auto result = inception->extract(formula_images(1, height, width));
      EXPECT_EQ(result.pool.device(), device);
      expect_golden(result, golden, fmt::format("_{}x{}", height, width));
    }
    const auto grey = formula_images(3, 20, 31).slice(3, 0, 1);
    const auto together = inception->extract(grey);
    const auto alone = inception->extract(grey.slice(0, 1, 2).repeat({1, 1, 1, 3}));
    EXPECT_LT(relative_error(together.pool[1], alone.pool[0]), 1e-5);
    EXPECT_LT(relative_error(together.spatial[1], alone.spatial[0]), 1e-5);
    EXPECT_LT(relative_error(together.pool[2], inception->extract(grey.slice(0, 2)).pool[0]), 1e-5);
  }
}

TEST(Inception, NamesTheTensorsThatDoNotFit) {
  auto state = test::formula_weights("inception");
  state.erase("Mixed_6d.branch_pool.bn.bias");
  state["fc.weight"] = at::zeros({1000, 2048});
  state["AuxLogits.fc.bias"] = at::zeros({1000});
  EXPECT_THAT(test::message_of<InputError>([&] { make_inception(state, "other.pth", at::kCPU); }),
              AllOf(HasSubstr("other.pth"), HasSubstr("1 missing: Mixed_6d.branch_pool.bn.bias"),
                    HasSubstr("1 extra: AuxLogits.fc.bias"), HasSubstr("fc.weight is [1000, 2048]")));
}

TEST(Judge, MatchesTheGoldenValuesAndReadsAnyImage) {
  const auto images = fashion_images().at("arr_0").slice(0, 0, 16);
  for (const auto device : test::devices()) {
    const auto judge = judge_on(device);
    const auto pool = [&](const at::Tensor& some) { return judge->extract(some).pool; };
    EXPECT_EQ(judge->judged_classes(), 10);
    expect_golden(judge->extract(images), read_checkpoint(test::golden_path("judge.safetensors")), "");

    const auto green = at::cat({images * 0, images, images * 0}, 3);
    const auto luma = (images.to(at::kDouble) * 0.587).round().to(at::kByte);
    EXPECT_LT(relative_error(pool(green), pool(luma)), 1e-5);

    // Antialiasing to a third gives the centre of each 3×3 cell a weight of 1/9; without it, the weight is 1.
    const auto dim = at::zeros({16, 28, 28, 1}, at::kByte), dotted = at::zeros({16, 84, 84, 1}, at::kByte);
    dim.slice(1, 1, 27).slice(2, 1, 27).copy_(images.slice(1, 1, 27).slice(2, 1, 27).div(9, "floor"));
    dotted.slice(1, 1, 84, 3).slice(2, 1, 84, 3).copy_(dim * 9);
    EXPECT_LT(relative_error(pool(dotted), pool(dim)), 1e-4);

    EXPECT_THAT(judge->extract(images.slice(0, 0, 0)).spatial.sizes(), testing::ElementsAre(0, 98));
    EXPECT_THROW(pool(images.to(at::kFloat)), InputError);
    EXPECT_THROW(pool(images.repeat({1, 1, 1, 2})), InputError);
  }
}

TEST(Judge, ScoresMatchTheAdmEvaluator) {
  const auto golden = json::parse(test::read_text(test::golden_path("metrics.json")));
  const auto file = fashion_images();
  const auto& labels = file.at("arr_1");
  const auto range = [](int64_t from, int64_t to) { return at::arange(from, to, at::kLong); };
  const auto no_shoes = ((labels != 5) & (labels != 7) & (labels != 9)).slice(0, 1000, 2000);
  const std::map<std::string, std::pair<at::Tensor, at::Tensor>> cases{
      {"0:1000 against 1000:2000", {range(0, 1000), range(1000, 2000)}},
      {"0:1000 against 1000:2000 without labels 5, 7, 9",
       {range(0, 1000), range(1000, 2000).masked_select(no_shoes)}},
      {"0:1000 against 1000:1050", {range(0, 1000), range(1000, 1050)}},
      {"0:4000 against 4000:10000", {range(0, 4000), range(4000, 10000)}}};

  for (const auto device : test::devices()) {
    // The stand-in would take minutes to extract them, so it only scores.
    const auto judge = judge_on(test::is_standin(device) ? at::kCPU : device);
    const auto [pool, spatial, logits] = judge->extract(file.at("arr_0"));
    const Population all{.activations = {pool.to(device), spatial.to(device), logits.to(device)},
                         .labels = labels};
    EXPECT_NEAR(all.activations.logits.argmax(1).cpu().eq(labels).mean(at::kDouble).item<double>(), 0.933,
                1e-3);
    for (const auto& [name, sets] : cases) {
      SCOPED_TRACE(name);
      const auto reference = test::rows_at(all, sets.first), samples = test::rows_at(all, sets.second);
      const auto exact = Scorer(reference, Protocol::kExact).score(samples);
      const auto adm = Scorer(reference, Protocol::kAdm).score(samples);
      const auto expect = [&](const Scores& scores, const char* metric, const char* key, double allowed = 0) {
        const double wanted = golden.at(name).at(key);
        EXPECT_NEAR(test::estimate_of(scores, metric).value, wanted,
                    allowed > 0 ? allowed : 1e-4 * std::abs(wanted))
            << metric;
      };
      const double two_samples = 2.0 / static_cast<double>(sets.second.numel());
      const double two_references = 2.0 / static_cast<double>(sets.first.numel());
      expect(exact, "fid", "fid");
      expect(exact, "sfid", "sfid");
      expect(exact, "precision", "precision", two_samples);
      expect(exact, "recall", "recall", two_references);
      expect(adm, "inception_score", "inception_score");  // The golden splits are in file order.
      expect(exact, "kid", "kid_whole_sets");
      expect(exact, "density", "density_k5", two_samples / 5);
      expect(exact, "coverage", "coverage_k5", two_references);
    }
  }
}

/// Writes a case of dinov2_cases.json as a Hugging Face folder, with its weights from the formula.
void write_model(const test::TemporaryFolder& folder, const json& model) {
  json header;
  std::string data;
  for (const auto& [name, shape] : model.at("shapes").items()) {
    const bool is_gain = name.find("norm") != std::string::npos && name.ends_with(".weight");
    const auto tensor = test::pattern(name, shape.get<std::vector<int64_t>>()) * 0.25 + (is_gain ? 1 : 0);
    header[name] = {
        {"dtype", "F32"}, {"shape", shape}, {"data_offsets", {data.size(), data.size() + tensor.nbytes()}}};
    data.append(static_cast<const char*>(tensor.const_data_ptr()), tensor.nbytes());
  }
  const auto text = header.dump();
  const uint64_t length = text.size();
  std::ofstream file(folder / "model.safetensors", std::ios::binary);
  file.write(reinterpret_cast<const char*>(&length), sizeof length) << text << data;
  std::ofstream(folder / "config.json") << model.at("config");
}

json dinov2_cases() {
  return json::parse(test::read_text(test::source_path("tests/metrics/dinov2_cases.json")));
}

TEST(Dinov2, MatchesTheTransformersLibrary) {
  for (const auto& model : dinov2_cases()) {
    const test::TemporaryFolder folder;
    write_model(folder, model);
    auto expected = model.at("pool").get<std::vector<float>>();
    for (const auto device : test::devices()) {
      for (const auto& weights : {folder.path(), folder / "model.safetensors"}) {
        const auto dinov2 = load_extractor("dinov2", weights, device);
        EXPECT_EQ(dinov2->name(), "dinov2-16x2");
        const auto pool = dinov2->extract(formula_images(2, 300, 100)).pool;
        EXPECT_LT(relative_error(pool, at::from_blob(expected.data(), {2, 16})), 1e-4);
      }
    }
  }
}

TEST(Extractor, RefusalsSayWhatIsWrong) {
  const test::TemporaryFolder folder;
  const auto refusal = [](const char* name, const std::filesystem::path& weights) {
    return test::message_of<InputError>([&] { load_extractor(name, weights, at::kCPU); });
  };
  const auto refusal_with = [&](const char* key, const json& value) {
    auto model = dinov2_cases().at(0);
    model["config"][key] = value;
    write_model(folder, model);
    return refusal("dinov2", folder.path());
  };
  EXPECT_THAT(refusal("clip", ""), HasSubstr("inception, fashion, dinov2"));
  EXPECT_THAT(refusal("fashion", test::source_path("experiments/fashion/denoiser.pt")),
              HasSubstr("does not hold the Fashion judge"));
  EXPECT_THAT(refusal("dinov2", folder.path()), HasSubstr("config.json cannot be read"));
  EXPECT_THAT(refusal_with("model_type", "vit"), HasSubstr("model_type is 'vit'"));
  EXPECT_THAT(refusal_with("patch_size", 0), HasSubstr("patch_size is 0"));
  EXPECT_THAT(refusal_with("hidden_size", "wide"), HasSubstr("is not a model's configuration"));
  EXPECT_THAT(refusal_with("num_hidden_layers", 3), HasSubstr("missing: encoder.layer.2"));
}

}  // namespace
}  // namespace ballast
