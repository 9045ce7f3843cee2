#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/full.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/tensor.h>
#include <rapidcheck.h>

#include <cmath>
#include <numbers>
#include <numeric>

#include "formats/checkpoint_writer.h"
#include "formats/digest.h"
#include "formats/png.h"
#include "harness/train/chance.h"
#include "harness/train/objective.h"
#include "harness/train/optimizer.h"
#include "networks/adm.h"
#include "sampler/schedule.h"
#include "tests/harness/sandbox.h"

namespace ballast::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;

/// Two recipes for 8x8 networks that use every kind of chance, on the sandbox's 70 Fashion images.
class Train : public Sandbox {
 protected:
  Train() {
    const std::string shared =
        "data: reference.npz\nsteps: 4\nbatch: 7\nlearning_rate: 2e-3\nclip: 1\nema: 0.9\n"
        "dropout: 0.1\ncrop: random\nmirror: true\n";
    const std::string small = "{preset: fashion, image_size: 8, multipliers: [1]}\n";
    put(folder / "denoiser.yaml", shared + "label_dropout: 0.3\ndenoiser: " + small);
    put(folder / "guide.yaml", shared + "guide: " + small);
  }

  [[nodiscard]] Recipe recipe(const std::string& name, const Words& overrides = {}) const {
    return load_recipe(folder / (name + ".yaml"), overrides);
  }
  [[nodiscard]] std::string digest(const std::string& run) const {
    return sha256_of_file(folder / run / "weights.pt");
  }
  [[nodiscard]] int64_t steps_saved(const std::string& run) const {
    const Json record = read_json(folder / run / "training.json");
    return record.is_null() ? 0 : record["steps_done"].get<int64_t>();
  }

  /// Three dark and three bright colour pictures of mixed sizes.
  void write_pictures(const std::string& name) const {
    for (int64_t i = 0; i < 6; ++i) {
      const auto path = folder / name / (i < 3 ? "dark" : "light") / fmt::format("{}.png", i);
      fs::create_directories(path.parent_path());
      write_png(path,
                pattern(path.filename(), {9 + 4 * i, 12, 3}).mul(40).add(i < 3 ? 50 : 200).to(at::kByte));
    }
  }
};

/// Ho et al.'s term of the bound for one pixel, in bits, as the papers write it.
double textbook_bound(const std::vector<double>& betas, int t, double x0, double noise, double predicted,
                      double range) {
  const auto alpha_bar = [&](int last) {
    return std::accumulate(betas.begin(), betas.begin() + last + 1, 1.0,
                           [](double all, double beta) { return all * (1 - beta); });
  };
  const auto posterior = [&](int at) { return betas[at] * (1 - alpha_bar(at - 1)) / (1 - alpha_bar(at)); };
  const double now = alpha_bar(t), before = alpha_bar(t - 1),
               x = std::sqrt(now) * x0 + std::sqrt(1 - now) * noise;
  const auto mean = [&](double clean) {
    return (betas[t] * std::sqrt(before) * clean + (1 - before) * std::sqrt(1 - betas[t]) * x) / (1 - now);
  };
  const double model = mean((x - std::sqrt(1 - now) * predicted) / std::sqrt(now)), share = (range + 1) / 2;
  const double variance = std::pow(betas[t], share) * std::pow(posterior(std::max(t, 1)), 1 - share);
  if (t > 0) {
    return (std::log(variance / posterior(t)) + (posterior(t) + std::pow(mean(x0) - model, 2)) / variance -
            1) /
           2 / std::numbers::ln2;
  }
  const auto below = [&](double edge) {
    const double u = (edge - model) / std::sqrt(variance);
    return (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (u + 0.044715 * u * u * u))) / 2;
  };
  return -std::log2((x0 == 1 ? 1 : below(x0 + 1.0 / 255)) - (x0 == -1 ? 0 : below(x0 - 1.0 / 255)));
}

TEST(TrainMaths, TheBoundIsTheTextbooks) {
  const std::array schedules{linear_betas(1000), cosine_betas(1000)};
  const std::array diffusions{Diffusion(schedules[0], at::kCPU), Diffusion(schedules[1], at::kCPU)};
  EXPECT_TRUE(rc::check([&] {
    const auto pixel = [](double value) { return at::tensor(value).to(at::kFloat).view({1, 1, 1, 1}); };
    const auto within_one = [] { return static_cast<double>(between(-128, 128)) / 128; };
    const int64_t which = between(0, 1), t = *rc::gen::element<int64_t>(0, 0, 1, 999, between(2, 998));
    const double x0 = static_cast<double>(*rc::gen::element<int64_t>(0, 255, between(1, 254))) / 127.5 - 1;
    const double noise = within_one(), predicted = within_one(), range = within_one();
    const Examples example{pixel(x0), pixel(noise), {}, at::tensor(t)};
    const double expected =
        textbook_bound(schedules.at(which), static_cast<int>(t), x0, noise, predicted, range);
    const auto bound = diffusions.at(which).bound(example, pixel(predicted), pixel(range)).item<double>();
    RC_ASSERT(std::abs(bound - expected) < 1e-4 * expected + 1e-7);
  }));
}

TEST_F(Train, LossesAreThoseOfTheSamplersNetworks) {
  for (const std::string name : {"denoiser", "guide"}) {
    const Recipe own = recipe(name, {"dropout=0", "noised=true"});
    const AdmConfig& config = own.network.config;
    const Dataset data(folder / "reference.npz", own);
    const Examples examples = ExampleStream(data, own).draw(0, 0, 1);
    StateDict state;
    for (const auto& [key, shape] : own.layout()) state[key] = pattern(key, shape).mul(0.1);
    const auto terms = TrainingObjective(own, at::kCPU).with(Weights(state, {.frozen = false}))(examples)[0];

    const auto betas = linear_betas(1000);
    const int t = examples.timesteps.item<int>();
    const auto kept = at::tensor(betas).neg().add(1).cumprod(0)[t].item<double>();
    const auto x = examples.images.mul(std::sqrt(kept)).add(examples.noise, std::sqrt(1 - kept));
    const auto timesteps = examples.timesteps.to(at::kFloat);
    double loss = 0;
    if (own.is_denoiser()) {
      const auto output = UNet(config, Weights(state, {}))(x, timesteps, examples.labels).view({2, 64});
      for (int64_t i = 0; i < 64; ++i) {
        const auto of = [i](const at::Tensor& image) { return image.flatten()[i].item<double>(); };
        loss += (std::pow(of(output[0]) - of(examples.noise), 2) +
                 textbook_bound(betas, t, of(examples.images), of(examples.noise), of(output[0]),
                                of(output[1]))) /
                64;
      }
    } else {
      const auto odds = Classifier(config, Weights(state, {}))(x, timesteps).logits[0].to(at::kDouble).exp();
      loss = std::log(odds.sum().item<double>() / odds[examples.labels.item<int64_t>()].item<double>());
    }
    EXPECT_NEAR(terms[0].item<double>(), loss, 1e-5 * loss) << name;
  }
}

TEST_F(Train, AnAttentionPoolFitsAnOddSideHoweverItIsHalved) {
  for (const std::string how : {"blocks", "convolution", "plain"}) {
    const Recipe own =
        recipe("guide", {"guide.image_size=7", "guide.multipliers=1,1", "guide.resampling=" + how});
    const Dataset data(folder / "reference.npz", own);
    const StateDict state = initial_weights(own.layout(), 0);
    const auto terms = TrainingObjective(own, at::kCPU)
                           .with(Weights(state, {.frozen = false}))(ExampleStream(data, own).draw(0, 0, 1));
    EXPECT_NEAR(terms[0][0].item<double>(), std::log(10), 0.5) << how;
  }
}

TEST_F(Train, TheBoundTeachesTheVarianceAlone) {
  const Recipe own = recipe("denoiser");
  const Dataset data(folder / "reference.npz", own);
  const auto gradient = [&](int64_t term) {
    Optimizer optimizer(own.optimizer, own.layout(), at::kCPU);
    optimizer.start_from(initial_weights(own.layout(), 0));
    const Weights weights(optimizer.leaves(), {.frozen = false});
    TrainingObjective(own, at::kCPU)
        .with(weights)(ExampleStream(data, own).draw(0, 0, 2))
        .select(1, term)
        .sum()
        .backward();
    return optimizer.leaves().at("out.2.weight").grad();
  };
  const auto hybrid = gradient(0), simple = gradient(1);
  EXPECT_TRUE(hybrid[0].equal(simple[0]));
  EXPECT_TRUE(hybrid[1].any().item<bool>());
  EXPECT_FALSE(simple[1].any().item<bool>());
}

TEST(TrainMaths, AnUpdateIsClippedAdamWWithAnAverage) {
  const OptimizerSettings settings{.steps = 6,
                                   .learning_rate = 0.1,
                                   .warmup = 2,
                                   .decay = Decay::kCosine,
                                   .weight_decay = 0.5,
                                   .clip = 2,
                                   .ema = 0.3};
  Optimizer optimizer(settings, {{"w", {1}}}, at::kCPU);
  optimizer.start_from({{"w", at::ones({1})}});
  const auto update = [&](int step, double gradient) {
    optimizer.leaves().at("w").grad().fill_(8 * gradient);
    return optimizer.update(step, 8);
  };
  double weight = 1, average = 1, m = 0, v = 0;
  for (int n = 1; const double gradient : {0.5, -3.0, 1.0, 7.0, -0.25, 1.5}) {
    EXPECT_FALSE(std::isfinite(update(n - 1, INFINITY)));
    EXPECT_EQ(update(n - 1, gradient), std::abs(gradient));
    const double g = std::clamp(gradient, -2.0, 2.0);
    const double rate = 0.1 * std::min(n / 2.0, 1.0) * std::pow(std::cos(std::numbers::pi * (n - 1) / 12), 2);
    m = 0.9 * m + 0.1 * g;
    v = 0.999 * v + 0.001 * g * g;
    weight -= rate * (0.5 * weight + m / (1 - std::pow(0.9, n)) / std::sqrt(v / (1 - std::pow(0.999, n))));
    average = std::lerp(weight, average, std::min(0.3, n / (n + 9.0)));
    EXPECT_NEAR(optimizer.leaves().at("w").item<double>(), weight, 1e-6);
    EXPECT_NEAR(optimizer.result().at("w").item<double>(), average, 1e-6);
    ++n;
  }
}

TEST(TrainMaths, WeightsStartAsInAdm) {
  const StateDict denoiser = initial_weights(layout_of<UNet>(denoiser_presets().at("fashion")), 0);
  for (const char* name : {"out.2.weight", "out.2.bias", "middle_block.0.out_layers.3.weight",
                           "middle_block.1.proj_out.bias", "out.0.bias"})
    EXPECT_FALSE(denoiser.at(name).any().item<bool>()) << name;
  EXPECT_TRUE(denoiser.at("out.0.weight").eq(1).all().item<bool>());
  EXPECT_NEAR(denoiser.at("label_emb.weight").std().item<double>(), 1, 0.1);
  const auto first = denoiser.at("middle_block.0.in_layers.2.weight").mul(std::sqrt(64 * 9));
  EXPECT_NEAR(first.min().item<double>(), -1, 1e-3);
  EXPECT_NEAR(first.max().item<double>(), 1, 1e-3);
  EXPECT_FALSE(
      denoiser.at("middle_block.0.in_layers.2.bias").equal(denoiser.at("middle_block.2.in_layers.2.bias")));
}

TEST_F(Train, AnExampleDependsOnItsSeedStepAndPositionAlone) {
  Recipe own = recipe("denoiser");
  const Dataset data(folder / "reference.npz", own);
  const auto flat = [](const Examples& examples) {
    const auto masks =
        make_dropout(0.5, examples.dropout_seeds, at::kCPU)(at::ones({examples.size(), 4, 4, 2}));
    return at::cat({examples.images.flatten(1), examples.noise.flatten(1), examples.labels.unsqueeze(1),
                    examples.timesteps.unsqueeze(1), masks.flatten(1)},
                   1);
  };
  EXPECT_TRUE(rc::check([&] {
    own.seed = *rc::gen::arbitrary<uint64_t>();
    const int64_t step = between(0, 1'000'000), first = between(0, 6), last = between(first + 1, 7);
    const auto whole = flat(ExampleStream(data, own).draw(step, 0, 7));
    ExampleStream used(data, own);
    RC_ASSERT(!flat(used.draw(step + between(1, 30), first, last)).equal(whole.slice(0, first, last)));
    RC_ASSERT(flat(used.draw(step, first, last)).equal(whole.slice(0, first, last)));
  }));
}

TEST_F(Train, EachEpochShowsEveryImageOnceAndChancesHaveTheirRates) {
  constexpr int64_t kCount = 2000;
  // The left pixel of each image is white, so mirroring shows.
  write_images(folder / "counted.npz",
               at::tensor({255, 0, 255, 0}).to(at::kByte).view({1, 2, 2, 1}).repeat({kCount, 1, 1, 1}),
               {{"arr_1", at::arange(kCount)}});
  Recipe own =
      recipe("denoiser", {"crop=center", "denoiser.image_size=2", "denoiser.labels=2001", "batch=4000"});
  const Dataset data(folder / "counted.npz", own);
  const Examples examples = ExampleStream(data, own).draw(0, 0, 2 * kCount);
  const auto mean = [](const at::Tensor& values) { return values.mean(at::kDouble).item<double>(); };
  // Four standard errors.
  EXPECT_NEAR(mean(examples.labels.eq(kCount)), 0.3, 0.03);
  EXPECT_NEAR(mean(examples.images.select(3, 0)), 0, 0.064);
  EXPECT_NEAR(mean(examples.timesteps), 499.5, 19);
  EXPECT_NEAR(mean(examples.noise.square()), 1, 0.045);
  const auto dropped = make_dropout(0.2, {1}, at::kCPU)(at::ones({1, 100, 100, 1}));
  EXPECT_NEAR(mean(dropped.eq(0)), 0.2, 0.016);
  EXPECT_EQ(dropped.max().item<double>(), 1.25);

  own.label_dropout = 0;
  const auto epochs = ExampleStream(data, own).draw(0, 0, 2 * kCount).labels.view({2, kCount});
  EXPECT_TRUE(epochs.t().msort().t().equal(at::arange(kCount).expand({2, kCount})));
  EXPECT_FALSE(epochs[0].equal(epochs[1]));
}

TEST_F(Train, AnyRankCountAndAnyInterruptionGiveTheSameBytes) {
  // No machine finishes that many steps before the signal. The warm-up makes the rate depend on the step.
  Words train{"train", "denoiser.yaml", "warmup=15", "steps=100000", "--out"};
  for (const auto& [signal, ranks] : {std::pair{SIGTERM, "2"}, {SIGKILL, "1"}}) {
    const int64_t before = steps_saved("broken");
    Process process(command(train + Words{"broken", "--ranks", ranks, "--save-every", "0"}));
    ASSERT_TRUE(eventually([&] { return steps_saved("broken") > before + 1; }));
    process.signal(signal);
    EXPECT_THAT(process.wait(), Exits(signal == SIGTERM ? 75 : 128 + SIGKILL));
    ASSERT_FALSE(fs::exists(folder / "broken/weights.pt"));
  }
  train[3] = fmt::format("steps={}", steps_saved("broken") + 40);
  const Json whole = json(train + Words{"whole"});
  EXPECT_LT(whole["training"]["mse"], 0.7);  // It starts at 1.
  put(folder / "broken/state.pt.0123.unfinished.abc", "cut off");
  EXPECT_EQ(json(train + Words{"broken", "--ranks", "3"})["sittings"].size(), 3);
  EXPECT_EQ(digest("broken"), digest("whole"));
  EXPECT_EQ(read_text(folder / "broken/log.csv"), read_text(folder / "whole/log.csv"));
  EXPECT_THAT(files("broken", "unfinished"), ElementsAre());
}

TEST_F(Train, TwoRanksMatchOneAtTheSameGlobalBatch) {
  const Words train{"train", "guide.yaml", "noised=true", "validation=reference.npz", "--out"};
  const Json one = json(train + Words{"one"}), two = json(train + Words{"two", "--ranks", "2"});
  EXPECT_EQ(digest("two"), digest("one"));
  EXPECT_EQ(two["validation"], one["validation"]);
  // One rank is idle here, and the sums are rounded otherwise.
  const Json uncut = json(train + Words{"uncut", "--ranks", "2", "microbatch=7"});
  for (const char* name : {"loss", "gradient_norm"})
    EXPECT_NEAR(uncut["training"][name].get<double>(), one["training"][name].get<double>(), 1e-3);
}

TEST_F(Train, ChangesAreNeverMixed) {
  const Words train{"train", "guide.yaml"};
  json(train + Words{"steps=2"});
  const std::string first = digest("runs/guide");
  EXPECT_THAT(ballast(train + Words{"learning_rate=0.1", "guide.blocks=2"}),
              Fails(2, "guide.blocks was 1, and is 2; learning_rate was 0.002, and is 0.1"));
  EXPECT_THAT(ballast(train + Words{"steps=1"}), Fails(2, "already at step 2"));
  write_fashion("other.npz", 1, 70);
  EXPECT_THAT(ballast(train + Words{"data=other.npz"}), Fails(2, "other images or labels"));
  EXPECT_EQ(digest("runs/guide"), first);

  // More steps at a constant rate are no change, and neither is a move of the data.
  fs::copy(folder / "reference.npz", folder / "moved.npz");
  json(train + Words{"data=moved.npz"});
  json(train + Words{"--out", "straight"});
  EXPECT_EQ(digest("runs/guide"), digest("straight"));
  EXPECT_EQ(sha256_of_file(folder / "runs/guide/weights-2.pt"), first);

  json(train + Words{"guide.weights=straight/weights.pt", "learning_rate=0", "--out", "copy"});
  EXPECT_EQ(digest("copy"), digest("straight"));
  fs::remove(folder / "straight/state.pt");
  EXPECT_THAT(ballast(train + Words{"--out", "straight"}), Fails(2, "without a state.pt"));
}

TEST_F(Train, HalfPrecisionFollowsFloat32AndSurvivesOverflow) {
  const auto train = [&](const std::string& precision) {
    return json({"train", "guide.yaml", "batch=1", "steps=2", "precision=" + precision, "--out",
                 precision})["training"];
  };
  const Json exact = train("float32");
  for (const auto& [precision, allowed] : {std::pair{"fp16", 0.01}, {"bfloat16", 0.05}}) {
    const Json rounded = train(precision);
    EXPECT_NE(rounded, exact);
    for (const char* name : {"loss", "gradient_norm"})
      EXPECT_NEAR(rounded[name].get<double>() / exact[name].get<double>(), 1, allowed) << precision;
  }
  // A scale that has grown too large comes down again.
  const Words half{"train", "denoiser.yaml", "batch=1", "decay=none", "precision=fp16"};
  json(half + Words{"steps=1"});
  const auto path = folder / "runs/denoiser/state.pt";
  StateDict state = read_checkpoint(path);
  state["progress.log_scale"] = at::full({}, 45.0, at::kDouble);
  write_checkpoint(path, state);
  json(half + Words{"steps=2"});
  EXPECT_LT(read_checkpoint(path).at("progress.log_scale").item<double>(), 45);
  EXPECT_THAT(ballast({"train", "guide.yaml", "learning_rate=1e6", "steps=50"}), Fails(1, "diverged"));
}

TEST_F(Train, LearnsAFolderAndItsPrintedLinesRun) {
  write_pictures("pictures");
  const Finished guide = ballast({"train", "guide.yaml", "data=pictures", "validation=pictures", "steps=12"});
  ASSERT_THAT(guide, Exits(0));
  const Json record = read_json(folder / "runs/guide/training.json");
  EXPECT_EQ(record["data"]["class_names"], Json({"dark", "light"}));
  EXPECT_EQ(record["validation"]["accuracy"]["value"], 1);
  const Finished prior = ballast(
      {"train", "denoiser.yaml", "denoiser.learned_variance=false", "denoiser.labels=0", "label_dropout=0"});
  ASSERT_THAT(prior, Exits(0));
  put(folder / "own.yaml",
      prior.out + guide.out +
          "reference: reference.npz\nextractor: fashion\nsamples: 4\nsteps: 2\nmethods: {raw: {scale: 1}}\n");
  EXPECT_EQ(json({"run", "own.yaml"})["rows"][0]["samples"], 4);
}

TEST_F(Train, ABadImageIsNamedAndCostsNoWork) {
  write_pictures("pictures");
  // The one that the first epoch shows last.
  const auto bad = files("pictures", ".png").at(shuffled(6, 0, 0).back());
  put(bad, "not a picture");
  const Words train{"train", "guide.yaml", "data=pictures", "batch=2", "--ranks", "2"};
  EXPECT_THAT(ballast(train), Fails(2, bad.filename().string()));
  EXPECT_EQ(steps_saved("runs/guide"), 2);
  fs::remove(bad);
  EXPECT_EQ(json(train + Words{"--accept-data-change"})["sittings"][1]["first_step"], 2);
}

TEST_F(Train, BadRecipesAndDataAreRefused) {
  write_pictures("pictures");
  write_images(folder / "unlabelled.npz", at::ones({2, 8, 8, 1}, at::kByte));
  write_images(folder / "negative.npz", at::ones({2, 8, 8, 1}, at::kByte), {{"arr_1", at::tensor({-1, 1})}});
  const std::vector<std::tuple<std::string, std::string, std::string>> cases{
      {"guide", "learning_rat=1", "did you mean 'learning_rate'"},
      {"guide", "guide.widht=64", "did you mean 'guide.width'"},
      {"guide", "guide.width=48", "multiple of 32"},
      {"guide", "guide=style", "only ADM's networks"},
      {"denoiser", "denoiser.channels=4", "which have 1 or 3"},
      {"guide", "denoiser=fashion", "names one network"},
      {"guide", "label_dropout=0.1", "needs a denoiser"},
      {"guide", "guide.classes=3", "give guide.classes=10"},
      {"guide", "data=" + (folder / "unlabelled.npz").string(), "no labels"},
      {"guide", "data=" + (folder / "negative.npz").string(), "a label of -1"},
      {"guide", "data=" + (folder / "pictures/dark").string(), "0.png has no class"},
      {"denoiser", "denoiser.labels=10", "give denoiser.labels=11"},
      {"denoiser", "noised=false", "always sees noised images"},
      {"small", "steps=1", "it is an experiment"}};
  for (const auto& bad : cases) {
    const auto open = [&] {
      const Recipe own = recipe(std::get<0>(bad), {std::get<1>(bad)});
      const Dataset data(own.data.value_or(""), own);
    };
    EXPECT_THAT(message_of<InputError>(open), HasSubstr(std::get<2>(bad)));
  }
  EXPECT_THAT(ballast({"train", "train/wikiart256"}), Fails(2, "add data=PATH"));
}

TEST_F(Train, BundledRecipesFitTheirNetworks) {
  const auto layout = [](const std::string& name) { return load_recipe("train/" + name, {}).layout(); };
  for (const std::string name : {"denoiser", "classifier_clean", "classifier_noised", "judge"})
    EXPECT_EQ(describe_misfit(read_checkpoint(source_path("experiments/fashion/" + name + ".pt")),
                              layout("fashion_" + name)),
              "");
  EXPECT_EQ(layout("clean_classifier256"), layout_of<Classifier>(classifier_presets().at("classifier256")));
  EXPECT_THAT(layout("wikiart256").at("out.2.weight"), ElementsAre(3, 256, 3, 3));

  const Json plan = json({"train", "train/clean_classifier256", "--dry-run"});
  EXPECT_EQ(plan["parameters"], 54'096'360);
  EXPECT_EQ(plan["missing"].size(), 1);
  EXPECT_FALSE(fs::exists(folder / "runs"));
}

}  // namespace
}  // namespace ballast::test
