// `ballast score`, `reference` and `fetch`, as a user calls them.
#include <ATen/ops/cat.h>

#include "formats/arrays.h"
#include "formats/png.h"
#include "tests/harness/sandbox.h"
#include "tests/support/http_server.h"

namespace ballast::test {
namespace {

using Score = Sandbox;
using Files = Sandbox;

const Words kJudge{"--extractor", "fashion"};

double value_of(const Json& row, const std::string& metric) {
  return row.at("metrics").at(metric).at("value");
}

TEST_F(Score, MatchesTheAdmEvaluatorOnAnyRankCount) {
  write_fashion("a.npz", 0, 1000);
  write_fashion("b.npz", 1000, 1000);
  const Json golden = read_json(golden_path("metrics.json"))["0:1000 against 1000:2000"];
  const Json row = json(Words{"score", "b.npz", "--reference", "a.npz"} + kJudge);
  for (const char* metric : {"fid", "sfid", "inception_score"})
    EXPECT_NEAR(value_of(row, metric) / golden[metric].get<double>(), 1, 1e-4);
  for (const char* metric : {"precision", "recall"})
    EXPECT_NEAR(value_of(row, metric), golden[metric], 0.002);
  EXPECT_GT(value_of(row, "accuracy"), 0.9);
  std::filesystem::remove_all(folder / "cache");
  EXPECT_EQ(json(Words{"score", "b.npz", "--reference", "a.npz", "--ranks", "3"} + kJudge)["metrics"],
            row["metrics"]);

  const Finished lines = ballast(Words{"score", "a.npz", "b.npz"} + kJudge);
  EXPECT_THAT(lines.out, testing::MatchesRegex("Inception Score: 8.78[0-9]*\nFID: 0.416[0-9]*\nsFID: "
                                               "1.035[0-9]*\nPrecision: 0.9[0-9]*\nRecall: 0.[0-9]*\n"));
  EXPECT_THAT(lines.err, HasSubstr("protocol adm"));
}

TEST_F(Files, EveryContainerOfTheSameImagesScoresAlike) {
  const auto score = [&](const std::string& samples) {
    return value_of(json(Words{"score", samples, "--reference", "reference.npz"} + kJudge), "fid");
  };
  write_fashion("eight.npz", 0, 8);
  const double expected = score("eight.npz");
  for (const auto& entry : std::filesystem::directory_iterator(golden_path("files"))) {
    if (entry.path().filename().string().starts_with("images_")) {
      EXPECT_EQ(score(entry.path()), expected) << entry.path();
    }
  }
  EXPECT_EQ(score("reference.npz"), 0);
}

TEST_F(Files, ScoredSamplesBecomeARowAndRowsCanBeScored) {
  const Json sampled = json({"run", "small.yaml", "--out", "run"})["rows"][0];
  const Words against = Words{"--reference", "reference.npz"} + kJudge;
  EXPECT_NEAR(value_of(json(Words{"score", "run", "--only", "raw"} + against), "fid"),
              value_of(sampled, "fid"), 1e-3);
  EXPECT_EQ(value_of(json(Words{"score", "run:raw", "--reference", "run:raw"} + kJudge), "fid"), 0);
  EXPECT_THAT(ballast(Words{"score", "run"} + against), Fails(2, "raw, filter"));
  EXPECT_THAT(ballast(Words{"score", "run", "--only", "raw", "--out", "run"} + against), Fails(2, "--name"));

  ASSERT_THAT(ballast({"export", "run", "--only", "raw", "-o", "pictures"}), Exits(0));
  put(folder / "pictures/notes.txt", "stray");
  const Json scored = json(Words{"score", "pictures", "--out", "run", "--name", "theirs/a"} + against);
  EXPECT_NEAR(value_of(scored, "fid"), value_of(sampled, "fid"), 1e-3);
  EXPECT_THAT(to_text(scored["notes"]), HasSubstr("skipped"));
  EXPECT_EQ(json({"status", "run"})["rows"][2]["metrics"], scored["metrics"]);
  EXPECT_THAT(ballast({"export", "run", "--only", "theirs/a", "-o", "again.npz"}), Exits(0));
  std::filesystem::remove(folder / "pictures/000003.png");
  EXPECT_THAT(ballast({"export", "run", "--only", "theirs/a", "-o", "again.npz"}), Fails(2, "has changed"));
}

TEST_F(Files, AReferenceKeepsSomeImagesAndTheStatisticsOfAll) {
  const auto images = read_npz(folder / "reference.npz", {"arr_0"}).at("arr_0");
  std::filesystem::create_directories(folder / "photos");
  for (int64_t i = 0; i < 70; ++i) {
    // Margins that the crop removes.
    const auto margin = images[i].narrow(1, 0, i % 3);
    write_png(folder / fmt::format("photos/{:02}.png", i), at::cat({margin, images[i], margin}, 1));
  }
  const Words make = Words{"reference", "photos", "-o", "made.npz", "--keep", "20"} + kJudge;
  EXPECT_THAT(ballast(make), Fails(2, "--size"));
  ASSERT_THAT(ballast(make + Words{"--size", "28", "--ranks", "2"}), Exits(0));
  const auto made = read_npz(folder / "made.npz", {"arr_0", "mu", "sigma", "mu_s", "sigma_s"});
  EXPECT_EQ(made.size(), 5);
  EXPECT_EQ(made.at("arr_0").sizes(), at::IntArrayRef({20, 28, 28, 3}));
  const Json row = json(Words{"score", "reference.npz", "--reference", "made.npz"} + kJudge);
  EXPECT_NEAR(value_of(row, "fid"), 0, 1e-5);
  EXPECT_THAT(to_text(row["notes"]), testing::AllOf(HasSubstr("stored statistics"), HasSubstr("20 images")));
}

TEST_F(Files, TheCacheFollowsAReferencesContents) {
  write_fashion("samples.npz", 200, 20);
  const Words score = Words{"score", "samples.npz", "--reference", "reference.npz"} + kJudge;
  const Json first = json(score);
  const auto cached = files("cache", ".h5");
  EXPECT_EQ(json(score)["metrics"], first["metrics"]);
  EXPECT_EQ(files("cache", ".h5"), cached);
  write_fashion("reference.npz", 70, 70);
  EXPECT_NE(value_of(json(score), "fid"), value_of(first, "fid"));
}

TEST_F(Files, ADamagedNpzIsRefusedOnAnyRankCount) {
  write_fashion("samples.npz", 0, 200);
  flip_byte(folder / "samples.npz", 150'000);
  for (const char* ranks : {"1", "2"}) {
    EXPECT_THAT(
        ballast(Words{"score", "samples.npz", "--reference", "reference.npz", "--ranks", ranks} + kJudge),
        Fails(2, "damaged"));
  }
}

TEST_F(Files, TooLittleInputNamesThePathAndTheCount) {
  write_fashion("one.npz", 0, 1);
  std::filesystem::create_directories(folder / "empty");
  const auto score = [&](const std::string& samples, const std::string& reference) {
    return ballast(Words{"score", samples, "--reference", reference} + kJudge);
  };
  EXPECT_THAT(score("one.npz", "reference.npz"), Fails(2, "one.npz holds 1 image"));
  EXPECT_THAT(score("reference.npz", "one.npz"), Fails(2, "one.npz holds 1 image"));
  EXPECT_THAT(score("empty", "reference.npz"), Fails(2, "empty"));
  EXPECT_THAT(score("gone.npz", "reference.npz"), Fails(2, "gone.npz is missing"));
  EXPECT_THAT(ballast({"score", "reference.npz"}), Fails(2, "--reference"));
  EXPECT_THAT(ballast({"score", "reference.npz", "--reference", "reference.npz"}),
              testing::AllOf(Fails(2, "ballast fetch inception"), Fails(2, "https://")));
}

TEST_F(Files, FetchFillsTheCacheAndNeverKeepsAWrongFile) {
  const HttpServer server([](const std::string& request) -> std::string {
    if (request.find("classifier.pt") != std::string::npos)
      return "HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n";
    return "HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\nweights";
  });
  environment = environment + Words{"BALLAST_MIRROR=" + server.url(""), "HF_ENDPOINT=" + server.url(""),
                                    "no_proxy=127.0.0.1"};
  const Finished finished = ballast({"fetch", "imagenet64"});
  EXPECT_THAT(finished, testing::AllOf(Fails(1, "404"), Fails(1, "6726825d0af5")));
  EXPECT_EQ(read_text(folder / "cache/64x64_diffusion.pt"), "weights");
  EXPECT_EQ(json({"run", "imagenet64", "--dry-run"})["missing"].size(), 2);

  put(folder / "torch/hub/checkpoints/pt_inception-2015-12-05-6726825d.pth", "");
  EXPECT_EQ(json({"run", "imagenet64", "--dry-run"})["missing"].size(), 1);
  put(folder / "hub/models--facebook--dinov2-base/refs/main", "abc");
  for (const char* name : {"config.json", "model.safetensors"})
    put(folder / "hub/models--facebook--dinov2-base/snapshots/abc" / name, "x");
  EXPECT_THAT(ballast({"fetch", "dinov2-base"}).out, HasSubstr("snapshots/abc"));
  EXPECT_THAT(ballast({"fetch", "dinov2-small"}).out, HasSubstr("cache/dinov2-small"));
  EXPECT_THAT(ballast({"fetch", "adm265"}), Fails(2, "did you mean adm"));
}

}  // namespace
}  // namespace ballast::test
