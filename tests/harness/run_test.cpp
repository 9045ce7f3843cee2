// `ballast run` and `export`, as a user calls them.
#include "formats/arrays.h"
#include "formats/image_source.h"
#include "harness/store/hdf5_file.h"
#include "sampler/method.h"
#include "tests/harness/sandbox.h"

namespace ballast::test {
namespace {

using Sweeps = Sandbox;
using Resume = Sandbox;

TEST_F(Sweeps, OneTwoAndThreeRanksGiveTheSameImagesAndFigures) {
  const Json alone = json(kSmall)["rows"];
  ASSERT_EQ(alone.size(), 2);
  for (const char* metric : {"fid", "sfid", "precision", "recall", "accuracy"}) {
    const Json& estimate = alone[0]["metrics"].at(metric);
    EXPECT_LE(estimate["low"], estimate["value"]);
    EXPECT_LT(estimate["low"], estimate["high"]);
  }
  const Json two = json({"run", "small.yaml", "--out", "two", "--ranks", "2"})["rows"];
  const Finished joined =
      Process(command({"run", "small.yaml", "--out", "three", "--json"}, mpirun(3))).wait();
  ASSERT_THAT(joined, Exits(0));
  const Json three = Json::parse(joined.out)["rows"];
  EXPECT_EQ(three[0]["provenance"]["ranks"], 3);
  for (const size_t row : {0, 1}) {
    const std::string name = alone[row]["name"], expected = exported("run", name);
    EXPECT_TRUE(exported("two", name) == expected && exported("three", name) == expected) << name;
    EXPECT_EQ(two[row]["metrics"], alone[row]["metrics"]);
    EXPECT_EQ(three[row]["metrics"], alone[row]["metrics"]);
  }
  EXPECT_NE(exported("run", "raw"), exported("run", "filter"));
}

TEST_F(Sweeps, PrintsATableAndKeepsPicturesResultsAndLosslessExports) {
  // More ranks than batches.
  const Finished finished =
      ballast(kSmall + Words{"samples=3", "batch=4", "--only", "filter", "--ranks", "2"});
  ASSERT_THAT(finished, Exits(0));
  EXPECT_THAT(finished.out,
              testing::ContainsRegex("3 samples against reference.npz.*extractor fashion.*\n\nrow +FID +sFID "
                                     "+precision +accuracy\nfilter "));
  EXPECT_THAT(finished.out, HasSubstr("recall is left out"));
  EXPECT_EQ(open_images(folder / "run/grids/filter.png")->read(0, 1)[0].size(2), 3 * 30 - 2);

  const Hdf5File result(files("run", "result-").at(0));
  const Json record = Json::parse(result.attribute("record"));
  EXPECT_EQ(result.read("metrics/fid", 0, 1).item<double>(), record["metrics"]["fid"]["value"]);
  EXPECT_EQ(record["settings"]["denoiser"]["weights_sha256"].get<std::string>().size(), 64);

  ASSERT_THAT(ballast({"export", "run", "-o", "out.npz"}), Exits(0));
  ASSERT_THAT(ballast({"export", "run", "-o", "pictures"}), Exits(0));
  const auto arrays = read_npz(folder / "out.npz", {"arr_0", "arr_1"});
  EXPECT_EQ(arrays.at("arr_0").sizes(), at::IntArrayRef({3, 28, 28, 1}));
  EXPECT_TRUE(arrays.at("arr_1").equal(make_batch(0, 3, {10}, 0).labels));
  EXPECT_TRUE(open_images(folder / "pictures")->read(2, 1)[0].equal(arrays.at("arr_0").slice(0, 2)));
  EXPECT_THAT(ballast({"export", "run", "-o", "pictures"}), Fails(2, "not an empty folder"));
  EXPECT_THAT(ballast({"export", "run", "--only", "filtre", "-o", "x.npz"}),
              Fails(2, "did you mean 'filter'"));
  EXPECT_THAT(ballast({"export", "nowhere", "-o", "x.npz"}), Fails(2, "not a run"));
}

TEST_F(Sweeps, ADivergingRowSparesTheOthers) {
  const Finished finished = ballast(kSmall + Words{"methods.raw.scale=1e38", "--ranks", "2", "--json"});
  EXPECT_THAT(finished, Fails(1, "row raw failed"));
  const Json rows = Json::parse(finished.out)["rows"];
  EXPECT_THAT(rows[0]["error"].get<std::string>(), HasSubstr("not finite"));
  EXPECT_TRUE(rows[1]["metrics"].contains("fid"));
  EXPECT_EQ(ballast({"status", "run", "--pending"}).out, "0\n");
  EXPECT_THAT(ballast({"export", "run", "--only", "raw", "-o", "x.npz"}), Fails(2, "of its 7 samples"));
}

TEST_F(Resume, BadInputExitsTwoBeforeAnythingIsWritten) {
  show_gpus(0);
  const auto judge = source_path("experiments/fashion/judge.pt");
  put(folder / "cut.pt", read_text(judge).substr(0, 100'000));
  for (const auto& [arguments, message] : std::vector<std::pair<Words, std::string>>{
           {{"sample=3"}, "did you mean 'samples'"},
           {{"reference=gone.npz", "--ranks", "2"}, "gone.npz is missing"},
           {{"guide.weights=" + judge.string(), "--ranks", "2"}, "fits the guide preset 'fashion_judge'"},
           {{"denoiser.weights=cut.pt"}, "cut.pt"},
           {{"--only", "rwa"}, "did you mean 'raw'"},
           {{"--ranks", "0"}, "--ranks"},
           {{"--device", "cuda"}, "a GPU was asked for"}}) {
    EXPECT_THAT(ballast(kSmall + arguments), Fails(2, message));
    EXPECT_FALSE(std::filesystem::exists(folder / "run")) << message;
  }
  EXPECT_THAT(ballast(kSmall + Words{"reference=small.yaml"}), Fails(2, "small.yaml"));
  EXPECT_EQ(stored("run"), 0);
}

TEST_F(Resume, ADryRunNeedsNoWeightsAndWritesNothing) {
  for (const char* name : {"imagenet64", "imagenet128", "imagenet256"}) {
    const Json plan = json({"run", name, "--dry-run"});
    EXPECT_EQ(plan["rows"].size(), 8);
    EXPECT_EQ(plan["rows"][7]["samples"], 50'000);
    EXPECT_EQ(plan["missing"].size(), 4);
    EXPECT_EQ(plan["untuned"].size(), 8);
  }
  EXPECT_EQ(json({"run", "fashion", "--dry-run"})["rows"].size(), 10);
  EXPECT_EQ(count_entries(folder.path()), 2);
}

TEST_F(Resume, MoreSamplesExtendARowWithItsRecordedBatch) {
  ASSERT_THAT(ballast(kSmall + Words{"samples=3"}), Exits(0));
  const Json plan = json(kSmall + Words{"--dry-run"})["rows"][0];
  EXPECT_EQ(plan["reason"], "extends");
  EXPECT_EQ(plan["left"], 3);
  EXPECT_EQ(json(kSmall + Words{"batch=5", "--ranks", "2"})["rows"][0]["batch"], 2);
  ASSERT_THAT(ballast({"run", "small.yaml", "--out", "whole"}), Exits(0));
  EXPECT_EQ(exported("run", "filter"), exported("whole", "filter"));
  EXPECT_EQ(files("run", "/images/").size(), 2);
}

TEST_F(Resume, AChangeStartsANewRowAndKeepsTheOld) {
  const Json first = json(kSmall)["rows"];
  const auto before = files("run", "/images/");
  const std::string raw = exported("run", "raw");
  EXPECT_EQ(json(kSmall + Words{"methods.raw.scale=2", "--dry-run"})["rows"][0]["reason"], "changed: scale");
  ASSERT_THAT(ballast(kSmall + Words{"methods.raw.scale=2"}), Exits(0));
  EXPECT_NE(exported("run", "raw"), raw);

  // Another experiment, name and path for the same row; settings that have no effect; then other weights
  // there.
  put(folder / "copy.pt", read_text(source_path("experiments/fashion/classifier_clean.pt")));
  put(folder / "other.yaml",
      "extends: small.yaml\nguide: {weights: copy.pt}\nmethods: {same: {scale: 1.0, eta_v: 0.1}, twin: "
      "{samples: 4}}");
  const Words other{"run", "other.yaml", "--out", "run"};
  const Json same = json(other)["rows"];
  EXPECT_TRUE(same[0]["id"] == first[0]["id"] && same[1]["id"] == first[0]["id"]);
  EXPECT_EQ(exported("run", "same"), raw);
  EXPECT_THAT(files("run", "/images/"), testing::AllOf(testing::IsSupersetOf(before), testing::SizeIs(3)));
  put(folder / "copy.pt", read_text(source_path("experiments/fashion/classifier_noised.pt")));
  EXPECT_EQ(json(other + Words{"--dry-run"})["rows"][0]["reason"], "changed: guide.weights");
}

TEST_F(Resume, AnotherReferenceOrExtractorScoresTheStoredImages) {
  const Json first = json(kSmall)["rows"][0];
  const auto images = files("run", "/images/");
  write_fashion("second.npz", 100, 50);
  EXPECT_NE(json(kSmall + Words{"reference=second.npz"})["rows"][0]["metrics"]["fid"],
            first["metrics"]["fid"]);
  // The same network in a file of other bytes counts as another extractor.
  put(folder / "judge.pt", read_text(source_path("experiments/fashion/judge.pt")) + '\0');
  EXPECT_EQ(json(kSmall + Words{"extractor.weights=judge.pt", "--ranks", "2"})["rows"][0]["metrics"],
            first["metrics"]);
  EXPECT_EQ(files("run", "/activations-").size(), 4);
  EXPECT_EQ(files("run", "/images/"), images);
}

TEST_F(Resume, SamplesOfOtherCodeAreNeverReusedSilently) {
  const Words raw = kSmall + Words{"--only", "raw"};
  ASSERT_THAT(ballast(raw), Exits(0));
  const auto images = files("run/rows", "/images/");
  const auto forge = [&] {
    Json facts = read_json(files("run/rows", "row.json").at(0));
    facts["sampling_code"] = {"0123456789abcdef"};
    write_json(files("run/rows", "row.json").at(0), facts);
  };
  forge();
  EXPECT_THAT(ballast(raw), testing::AllOf(Fails(2, "--fresh"), Fails(2, "--accept-code-change")));
  EXPECT_THAT(ballast(raw + Words{"--accept-code-change"}), Exits(0));
  EXPECT_THAT(ballast(raw), Exits(0));
  EXPECT_EQ(files("run/rows", "/images/"), images);
  forge();
  EXPECT_THAT(ballast(raw + Words{"--fresh"}), Exits(0));
  EXPECT_NE(files("run/rows", "/images/"), images);
  EXPECT_EQ(files("run/set-aside", "/images/").size(), 1);
}

TEST_F(Resume, AStoreOfFormatOneOpensWhole) {
  std::filesystem::copy(source_path("tests/data/store_v1"), folder / "run",
                        std::filesystem::copy_options::recursive);
  const Json rows = json({"status", "run", "--no-metrics"})["rows"];
  EXPECT_EQ(rows[0]["state"], "done");
  EXPECT_EQ(exported("run", "raw"), read_text(source_path("tests/data/store_v1_raw.npz")));
  // Its rows keep their identity, and their images score as they did.
  const auto images = files("run", "/images/");
  const Json again = json(kSmall + Words{"--accept-code-change"})["rows"];
  EXPECT_EQ(again[0]["id"], rows[0]["id"]);
  EXPECT_EQ(json(kSmall + Words{"deterministic=true"})["rows"][1]["id"], rows[1]["id"]);
  EXPECT_EQ(files("run", "/images/"), images);
  EXPECT_NEAR(again[1]["metrics"]["fid"]["value"], rows[1]["metrics"]["fid"]["value"], 1e-2);

  put(folder / "run/run.json", R"({"format_version": 2})");
  EXPECT_THAT(ballast({"status", "run"}), Fails(2, "use a later one"));
}

TEST_F(Resume, ARowFromBeforeTheDeterministicDefaultContinuesUnderEitherSetting) {
  for (const std::string setting : {"true", "false"}) {
    const Words raw{"run", "small.yaml", "--only", "raw", "precision=float32", "--out", setting};
    // The id that version 0.1.0 gave this row, and the facts that it kept.
    const std::string id = "c6065e0096e41369";
    ASSERT_EQ(json(raw + Words{"samples=3"})["rows"][0]["id"], id);
    const auto path = files(setting, "row.json").at(0);
    Json facts = read_json(path);
    facts.erase("deterministic");
    facts["sampling_code"] = {"0123456789abcdef"};
    write_json(path, facts);

    EXPECT_THAT(ballast(raw + Words{"deterministic=" + setting}), Fails(2, "--accept-code-change"));
    EXPECT_EQ(json(raw + Words{"deterministic=" + setting, "--accept-code-change"})["rows"][0]["id"], id);
    // From then on it belongs to that setting, and is set beside the new rows of that setting.
    const std::string other = setting == "true" ? "false" : "true";
    EXPECT_NE(json(raw + Words{"deterministic=" + other})["rows"][0]["id"], id);
    EXPECT_EQ(json(raw + Words{"deterministic=" + setting})["rows"][0]["id"], id);
    json(raw + Words{"deterministic=" + setting, "methods.first.filter=first", "--only", "first"});
    EXPECT_THAT(ballast({"report", setting}).out, HasSubstr("raw → first"));

    // Both settings at once must not share it.
    write_json(path, facts);
    const Json both = json(
        raw + Words{fmt::format("deterministic=[{},{}]", setting, other), "--accept-code-change"})["rows"];
    EXPECT_TRUE(both[0]["id"] == id && both[1]["id"] != id);
  }
}

TEST_F(Resume, OfTwoOldRowsThatBothSuitANameKeepsItsOwn) {
  const Words raw = kSmall + Words{"--only", "raw", "precision=float32", "--accept-code-change"};
  const Json id = json(raw)["rows"][0]["id"];
  // The same row, under the id that it once had with `deterministic: true`.
  std::filesystem::copy(source_path("tests/data/store_v1/rows"), folder / "run/rows",
                        std::filesystem::copy_options::recursive);
  EXPECT_EQ(json(raw)["rows"][0]["id"], id);
  std::filesystem::remove(folder / "run/run.json");
  EXPECT_EQ(json(raw)["rows"][0]["id"],
            read_json(source_path("tests/data/store_v1/run.json"))["rows"][0]["id"]);
}

TEST_F(Resume, ARowInFp8StillOpensButNoneIsBegun) {
  std::filesystem::copy(source_path("tests/data/store_v1"), folder / "run",
                        std::filesystem::copy_options::recursive);
  Json index = read_json(folder / "run/run.json");
  index["rows"][0]["precision"] = index["rows"][0]["settings"]["precision"] = "fp8";
  write_json(folder / "run/run.json", index);
  EXPECT_EQ(json({"status", "run"})["rows"][0]["state"], "done");
  EXPECT_EQ(exported("run", "raw"), read_text(source_path("tests/data/store_v1_raw.npz")));
  EXPECT_THAT(ballast({"report", "run"}).out, HasSubstr("2 rows done"));
  EXPECT_THAT(ballast({"compare", "run", "run"}), Exits(0));
  EXPECT_THAT(ballast({"equivalence", "small.yaml", "--precision", "bf16", "--out", "run"}),
              Fails(2, "raw in fp8"));
  EXPECT_THAT(ballast(kSmall + Words{"precision=fp8"}), Fails(2, "did you mean fp16"));
}

TEST_F(Sweeps, DoctorPassesSoundNetworksAndCatchesWrongSettings) {
  const Finished sound = ballast({"doctor", "fashion", "--only", "raw,noised", "--ranks", "2"});
  EXPECT_THAT(sound, Exits(0));
  EXPECT_THAT(sound.out, testing::AllOf(HasSubstr("rank 1 on host"), HasSubstr("fused ops in float32"),
                                        HasSubstr("row noised")));
  for (const auto& [mistake, advice] :
       {std::pair{"denoiser.schedule=cosine", "check the denoiser's schedule"},
        {"denoiser.prediction=v", "prediction"},
        {"denoiser.heads=4", "head_channels=32 would lower"}}) {
    const Finished wrong = ballast({"doctor", "fashion", "--only", "raw", mistake});
    EXPECT_THAT(wrong, Exits(1));
    EXPECT_THAT(wrong.out, HasSubstr(advice));
  }
}

TEST_F(Resume, EquivalenceSamplesEachPrecisionAndExitsByItsVerdict) {
  const Words asked{"equivalence",    "small.yaml", "precision=float32",
                    "--only",         "filter",     "--precision",
                    "fp16,bf16,fp16", "--out",      "run"};
  const Finished few = ballast(asked + Words{"--ranks", "2", "--json"});
  ASSERT_THAT(few, Exits(4));
  const Json findings = Json::parse(few.out);
  const Json &half = findings.at("step_errors").at("filter/precision=fp16"),
             &brain = findings.at("step_errors").at("filter/precision=bfloat16");
  EXPECT_EQ(findings.at("rows").size(), 2);
  ASSERT_EQ(half.at("levels").size(), 3);
  EXPECT_EQ(half["levels"][0]["timestep"], 999);
  for (const char* part : {"output", "gradient"}) {
    // It has three more bits of mantissa.
    EXPECT_GT(half[part]["median"], 0);
    EXPECT_GT(brain[part]["median"], 4 * half[part]["median"].get<double>());
  }
  EXPECT_NE(exported("run", "filter"), exported("run", "filter/precision=bfloat16"));
  const Finished lenient = ballast(asked + Words{"--metrics", "accuracy", "--tolerance", "2"});
  EXPECT_THAT(lenient, Exits(0));
  EXPECT_THAT(lenient.out, testing::ContainsRegex("timestep +output.*\n999 .*\n500 .*\n0 "));
  EXPECT_THAT(ballast(asked + Words{"precision=fp16"}), Fails(2, "runs in fp16 already"));

  // `auto` continues a row in either device's precision, so the usual row might be mistaken for its twin.
  const std::string usual = on_gpu() ? "fp16" : "float32", other = on_gpu() ? "float32" : "fp16";
  const Words twin{"equivalence", "small.yaml", "--only", "raw", "--precision", other};
  json({"run", "small.yaml", "--only", "raw", "precision=" + other, "--out", "other"});
  EXPECT_THAT(ballast(twin + Words{"--out", "other"}), Fails(2, "holds row raw in " + other));
  EXPECT_THAT(ballast(twin).out,
              testing::AllOf(HasSubstr("precision " + usual + " -> " + other), HasSubstr("a step in fp16")));
  EXPECT_FALSE(std::filesystem::exists(folder / "runs/small"));
}

TEST_F(Sweeps, BenchReportsWhatItTimed) {
  const Json result = json({"bench", "fashion", "--batch", "3", "--steps", "2"});
  EXPECT_EQ(result["batch"], 3);
  EXPECT_TRUE(result["fastest"] > 0 && result["fastest"] <= result["ms_per_sample_step"]);
}

}  // namespace
}  // namespace ballast::test
