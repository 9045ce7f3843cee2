#include "harness/experiment/experiment.h"

#include <rapidcheck.h>

#include "cluster/slurm.h"
#include "harness/run/cost.h"
#include "harness/run/memory_fit.h"
#include "tests/harness/sandbox.h"

namespace ballast::test {
namespace {

const std::string kHead =
    "denoiser: {preset: fashion, label: 10}\nguide: fashion\nreference: fashion\nextractor: fashion\n";

class Experiments : public Sandbox {
 protected:
  Experiment load(const std::string& text, const Words& overrides = {}, const Words& only = {}) const {
    return load_experiment({put(folder / "sweep.yaml", text), overrides, only});
  }
  std::string refusal(const std::string& text, const Words& overrides = {}) const {
    return message_of<InputError>([&] { load(text, overrides); });
  }
};

TEST_F(Experiments, AFileAsPeopleTypeItMeansTheSameAsACleanOne) {
  const RowSettings clean =
      load(kHead + "samples: 50000\nmethods:\n  a: {filter: both, scale: 400, lambda: 0.001}\n").rows[0];
  for (const std::string& text : {"\xEF\xBB\xBF" + kHead +
                                      "samples: 50_000\r\nmethods:\r\n  a:\r\n    filter: Both\r\n    scale: "
                                      "+4e2\r\n    lambda: 1e-3\r\n",
                                  "---\n" + kHead +
                                      "samples: 5e4\nx-usual: &usual {filter: both, scale: 1}\nmethods:\n  "
                                      "a: {<<: *usual, scale: '400'}  # why\n...\n",
                                  kHead + "filter: both\nscale: 400.0\nsuppression: off\nbatch: "
                                          "auto\nsolver: ddpm\neta: 1\nmethods:\n  a:\n"}) {
    const RowSettings row = load(text).rows.at(0);
    EXPECT_EQ(row.sampling, clean.sampling) << text;
    EXPECT_EQ(row.samples, 50'000);
  }
}

TEST_F(Experiments, PathsStartFromTheirFileOrFromHome) {
  put(folder / "mes essais/base été.yaml", kHead + "judge: {preset: fashion, weights: poids/juge é.pt}\n");
  const RowSettings row =
      load("extends: mes essais/base été.yaml\nreference: ~/my images\nmethods: {a: {}}").rows.at(0);
  EXPECT_EQ(row.scoring_networks().at(0)->weights.path, folder / "mes essais/poids/juge é.pt");
  EXPECT_EQ(row.scoring.reference.path, std::filesystem::path(std::getenv("HOME")) / "my images");
}

TEST_F(Experiments, MistakesNameTheFileTheLineAndTheRemedy) {
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {"methods:\n  a: {scael: 2}", "sweep.yaml:6: unknown key 'scael'; did you mean 'scale'"},
           {"methods:\n  a: {filter: frist}", "sweep.yaml:6: filter is 'frist'; did you mean first"},
           {"methods:\n  a: {schedule: cosine}", "did you mean 'denoiser.schedule'"},
           {"method:\n  a: {scale: 2}", "did you mean 'methods'"},
           {"samples: 0\nmethods: {a: {}}", "sweep.yaml:5: samples is '0'; give a whole number from 1"},
           {"samples: 50.000\nmethods: {a: {}}", "whole number"},
           {"scale: .nan\nmethods: {a: {}}", "scale is '.nan'"},
           {"extends: [a, b]\nmethods: {a: {}}", "one value"},
           {"scale:\nmethods: {a: {}}", "sweep.yaml:5: scale has no value"},
           {"steps: 1001\nmethods: {a: {}}", "sweep.yaml:5: steps is 1001"},
           {"seed: 1\nseed: 2", "sweep.yaml:6: the key 'seed' appears twice"},
           {"methods:\n\ta: {}", "tabs"},
           {"seed:\xC2\xA0"
            "1\nsteps: 2",
            "no-break space"},
           {"seed: 1\rsteps: 2\r", "line ends"},
           {"methods: [a, b]", "sweep.yaml:5: expected 'key: value'"},
           {"methods:\n  a: &a {b: *a}", "nested more than"},
           {"methods:\n  a: {guide: classifier64}", "the guide takes 3x64x64"},
           {"methods:\n  a: {denoiser: {label: 11}}", "11 labels"},
           {"methods:\n  a: {denoiser: {width: 48}}", "multiple of 32"},
           {"extends: sweep.yaml", "circle"},
           {"", "no rows"}}) {
    EXPECT_THAT(refusal(kHead + text), HasSubstr(message));
  }
  EXPECT_THAT(refusal("denoiser: fashion\nmethods: {a: {}}"), HasSubstr("no reference"));
  EXPECT_THAT(refusal("denoiser: fashion\nreference: fashion\nmethods: {a: {scale: 2}}"),
              HasSubstr("no guide"));
  EXPECT_THAT(refusal(kHead + "methods: {a: {}}", {"methods.a.filtr=both"}),
              HasSubstr("override 'methods.a.filtr=both': unknown key"));
  EXPECT_THAT(refusal(kHead + "methods: {a: {}}", {"samples"}), HasSubstr("key=value"));
}

TEST_F(Experiments, OverridesReachRowsAndAddThem) {
  const auto experiment = load(kHead + "methods: {a: {scale: 1}, s0.5: {}, 'k=1, b': {}}",
                               {"scale=3", "methods.s0.5.scale=0.5", "methods.k=1, b.suppression=1",
                                "methods.new1.5.denoiser.weights=~/a: b#.pt", "methods.c={filter: first}",
                                "denoiser.multipliers=1,2"});
  const auto& rows = experiment.rows;
  ASSERT_EQ(rows.size(), 5);
  EXPECT_EQ(rows[0].process.rule.scale, 1);
  EXPECT_THAT(experiment.notes.at(0), HasSubstr("keep their own scale: a, s0.5"));
  EXPECT_EQ(rows[1].process.rule.scale, 0.5);
  EXPECT_EQ(rows[2].process.rule.suppression, 1);
  EXPECT_EQ(rows[3].name, "new1.5");
  EXPECT_EQ(rows[3].denoiser.weights.path, std::filesystem::path(std::getenv("HOME")) / "a: b#.pt");
  EXPECT_TRUE(rows[4].process.rule.first_moment && rows[4].process.rule.scale == 3);
  EXPECT_EQ(rows[4].denoiser.config.multipliers.size(), 2);
  EXPECT_EQ(load(kHead + "methods: {a: {}, 'k=1, b': {}, c: {}}", {}, {"k=1, b", "c"}).rows.size(), 2);
}

TEST_F(Experiments, EverySamplingSettingAndNoOtherIdentifiesARow) {
  const std::string text = kHead + "filter: both\nmethods: {a: {}}";
  const Json base = load(text).rows[0].sampling;
  for (const char* change : {"seed=1",
                             "steps=20",
                             "scale=2",
                             "filter=first",
                             "suppression=2",
                             "lambda=1",
                             "eta_m=0.1",
                             "eta_v=0.1",
                             "labels=random",
                             "classes=5",
                             "solver=ddim",
                             "variance=fixed_small",
                             "guidance=noised",
                             "deterministic=false",
                             "denoiser.label=target",
                             "denoiser.clamp=no",
                             "denoiser.prediction=v",
                             "denoiser.schedule=cosine",
                             "denoiser.training_steps=500",
                             "denoiser.heads=4",
                             "denoiser.key=ema",
                             "denoiser.prefix=net.",
                             "guide.qkv_order=new",
                             "guide.head_channels=16"}) {
    EXPECT_NE(short_hash(load(text, {change}).rows[0].sampling), short_hash(base)) << change;
  }
  for (const char* change : {"samples=9", "batch=3", "reference=imagenet64", "extractor=inception",
                             "protocol=adm", "tuned=false"}) {
    EXPECT_EQ(load(text, {change}).rows[0].sampling, base) << change;
  }
  EXPECT_NEAR(load(text, {"denoiser.betas=[0.1, 0.5]", "steps=2"}).rows[0].process.schedule[0].alpha_bar,
              0.45, 1e-12);
}

TEST_F(Experiments, AnyTextIsReadOrRefusedCleanly) {
  const std::string sound = read_text(source_path("experiments/fashion/experiment.yaml"));
  EXPECT_TRUE(rc::check([&] {
    std::string text = sound;
    for (int edits = 0; edits < 3; ++edits) {
      text[*rc::gen::resize(100, rc::gen::inRange<size_t>(0, text.size()))] =
          *rc::gen::elementOf(std::string(" \n\t:{}[],&*#'\"-0e_.x"));
    }
    const std::string message = refusal(text);
    RC_ASSERT(message.empty() || message.find("sweep.yaml") != std::string::npos);
  }));
}

TEST_F(Experiments, TheBatchScriptKeepsUsersTextAsText) {
  const std::string awkward = "a b'c\"$(touch pwned)`x`;%j\\é";
  put(folder / "ballast/site.yaml",
      "partition: gpu\ngpus_per_node: 4\ngpu_type: h100\nsbatch: ['--comment=two words']\nsetup: [export "
      "READY=yes]");
  const Finished printed = ballast({"submit", "small.yaml", "methods." + awkward + ".scale=2", "--nodes", "3",
                                    "--out", awkward, "--print", "--gather", "mpi"});
  ASSERT_THAT(printed, Exits(0));
  for (const char* line : {"--nodes=3", "--ntasks-per-node=4", "--gpus-per-node=h100:4", "--partition=gpu",
                           "--signal=USR1@120", "--requeue", "--comment=\"two words\""}) {
    EXPECT_THAT(printed.out, HasSubstr(fmt::format("\n#SBATCH {}\n", line)));
  }
  // Stand-ins for Slurm's commands, which record their arguments. The run keeps stopping without progress.
  for (const auto& [name, body] : {std::pair{"srun", "printf '%s\\n' $READY \"$@\" >arguments; exit 75"},
                                   {"scontrol", "echo \"$@\" >>requeues"}}) {
    std::filesystem::permissions(put(folder / "bin" / name, fmt::format("#!/bin/sh\n{}\n", body)),
                                 std::filesystem::perms::owner_all);
  }
  std::filesystem::create_directories(folder / awkward);
  const Words job{"SLURM_JOB_ID=7", fmt::format("PATH={}:{}", (folder / "bin").string(), std::getenv("PATH")),
                  "bash", put(folder / "job", printed.out)};
  for (int start = 0; start < 4; ++start) EXPECT_THAT(Process(job).wait(), Exits(75));
  EXPECT_THAT(Process(job).wait(), Fails(1, "no progress"));
  EXPECT_EQ(read_text(folder / "requeues"), "requeue 7\nrequeue 7\nrequeue 7\nrequeue 7\n");
  EXPECT_THAT(read_text(folder / "arguments"),
              testing::AllOf(HasSubstr("yes\n--mpi=pmix\n"), HasSubstr("\nmethods." + awkward + ".scale=2\n"),
                             HasSubstr("\n--gather=mpi\n")));
  EXPECT_FALSE(std::filesystem::exists(folder / "pwned"));
  EXPECT_THAT(ballast({"submit", "imagenet64"}), Fails(2, "ballast fetch adm64"));
  EXPECT_THAT(batch_script({}, {.gpus_per_task = true}), HasSubstr("--gpus-per-task=1"));
}

TEST_F(Experiments, SmallNetworksGetARankForEachCoreWhateverTheJobsSize) {
  EXPECT_FALSE(is_small(load_experiment({"imagenet64"}).rows[0].denoiser, 64));
  show_gpus(0);
  // As on a login node, in an allocation of some other node.
  environment = environment + Words{"OMP_NUM_THREADS=",       "SLURM_CONF=/dev/null",
                                    "SLURM_JOBID=1",          "SLURM_NODELIST=node.invalid",
                                    "SLURM_TASKS_PER_NODE=1", "SLURM_JOB_CPUS_PER_NODE=1"};
  EXPECT_EQ(json({"run", "small.yaml", "--only", "raw", "samples=6"})["rows"][0]["provenance"]["ranks"],
            even_ranks(usable_cores(), usable_cores(), usable_memory()));
}

TEST(MemoryFit, HalvesTheSliceUntilItFitsOrSaysWhyNot) {
  int freed = 0;
  const auto within = [&](int64_t room, int64_t& slice, int64_t least) {
    halve_until_it_fits(
        slice, least, [&] { TORCH_CHECK_WITH(OutOfMemoryError, slice <= room, "no room"); },
        [&] { ++freed; });
  };
  int64_t slice = 10;
  within(4, slice, 1);
  EXPECT_TRUE(slice == 3 && freed == 3);
  EXPECT_THAT(message_of<std::runtime_error>([&] { within(0, slice, 1); }), HasSubstr("larger GPU"));
  slice = 10;
  EXPECT_THAT(message_of<std::runtime_error>([&] { within(4, slice, 10); }), HasSubstr("deterministic"));
}

}  // namespace
}  // namespace ballast::test
