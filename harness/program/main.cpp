// The command line.
#include <fmt/format.h>

#include <csignal>

#include "harness/commands/commands.h"
#include "harness/program/command_line.h"

namespace ballast {
namespace {

void add_sweep(CLI::App& command, RunOptions& run) {
  add_experiment(command, run.experiment)->required();
  command.add_option("--out", run.out, "The run's folder (default: runs/EXPERIMENT)");
  command.add_flag("--accept-code-change", run.resume.accept_code,
                   "Keep samples that other sampling code made");
  add_duration(command, "--time-limit", run.time_limit, "Stop cleanly after this long");
  add_duration(command, "--commit-every", run.commit_seconds,
               "How long a finished batch may wait for the disk (default: 30s)");
}

void add_extractor(CLI::App& command, ExtractorChoice& choice) {
  command.add_option("--extractor", choice.name, "Default: inception")
      ->check(CLI::IsMember(extractor_choices()));
  command.add_option("--weights", choice.weights,
                     "The extractor's weights, or its script (default: the published ones)");
  command
      .add_option("--input-size", choice.input.size,
                  "The side that a script takes (default: as the images are)")
      ->check(CLI::Range(1, 4096));
  const auto one_or_three = [](const std::vector<double>& values) {
    return values.size() == 1 || values.size() == 3;
  };
  command.add_option("--mean", choice.input.mean, "Of a script's input in [0, 1] (default: 0.5)")
      ->delimiter(',')
      ->allow_extra_args(false);
  command.add_option("--std", choice.input.deviation, "Likewise (default: 0.5)")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(CLI::PositiveNumber);
  command.callback([&choice, one_or_three] {
    if (!one_or_three(choice.input.mean) || !one_or_three(choice.input.deviation))
      throw CLI::ValidationError("--mean and --std take one value, or one for each of R, G and B");
  });
}

void add_run(CommandLine& line) {
  auto [command, options] = line.add<RunOptions>(
      "run", "Sample and score the rows of an experiment; the same command continues",
      "fashion samples=1000 --only raw,filter --out runs/a",
      [](const RunOptions& run) { return run.dry_run ? dry_run_command(run) : run_command(run); });
  add_sweep(command, options);
  line.add_job(command, options.job);
  command.add_flag("--fresh", options.resume.fresh, "Set the rows' samples aside and start again");
  command.add_flag("--dry-run", options.dry_run, "Say what is done, left and missing, and do nothing");
  command.add_flag("--json", options.json, "Print JSON");
}

void add_tune(CommandLine& line) {
  auto [command, options] =
      line.add<TuneOptions>("tune", "Find each row's scale and k, and write an experiment file with them",
                            "fashion --only filter tune.at_least.accuracy=0.65", tune_command);
  add_sweep(command, options.run);
  line.add_job(command, options.run.job);
  command.add_option("-o,--output", options.output,
                     "The file to write (default: tuned.yaml in the run's folder)");
  command.add_flag("--fresh", options.run.resume.fresh, "Set the trials' samples aside and start again");
  command.add_flag("--json", options.run.json, "Print JSON");
}

void add_equivalence(CommandLine& line) {
  auto [command, options] = line.add<EquivalenceOptions>(
      "equivalence", "Test whether a precision changes results: exit 0 if not, 3 if it does, 4 if undecided",
      "imagenet256 --only filter --precision float32", equivalence_command);
  add_sweep(command, options.run);
  command.get_option("--out")->description("The run's folder (default: runs/EXPERIMENT-equivalence)");
  command.add_option("--precision", options.precisions, "To set against each row's own, with commas between")
      ->required()
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(one_of(kPrecisions));
  add_rule(command, options.rule);
  line.add_job(command, options.run.job);
  command.add_flag("--fresh", options.run.resume.fresh, "Set the rows' samples aside and start again");
  command.add_flag("--json", options.run.json, "Print JSON");
}

void add_sample(CommandLine& line) {
  auto [command, options] =
      line.add<SampleOptions>("sample", "Make a few pictures with one row, and keep nothing else",
                              "fashion --only filter -n 20 -o filter.png", sample_command);
  add_experiment(command, options.experiment)->required();
  command.add_option("-o,--output", options.output,
                     "One sheet, FILE.png, or a new folder (default: samples.png)");
  command.add_option("-n,--count", options.count, "Default: 10")->check(CLI::Range(1, 1000));
  command.add_option("--first", options.first, "The first sample's index (default: 0)")
      ->check(CLI::Range(int64_t{0}, kMostSamples));
  command.add_option("--labels", options.labels, "Classes to take in turn, such as 207,360")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(CLI::NonNegativeNumber);
  add_device(command, options.job);
}

void add_score(CommandLine& line) {
  auto [command, options] = line.add<ScoreCommandOptions>(
      "score", "Score any samples against a reference", "samples.npz --reference imagenet256", score_command);
  command
      .add_option("samples", options.paths,
                  "An npz, npy, folder, zip or run; or REFERENCE SAMPLES, as for the ADM evaluator")
      ->required()
      ->expected(1, 2);
  command.add_option("--reference", options.reference, "The same kinds, or a published batch by name");
  CLI::Option* content =
      command.add_option("--content", options.content, "Score style transfer: the content images")
          ->excludes("--reference");
  content->needs(command.add_option("--style", options.style, "And the style images")->needs(content));
  command.add_option("--size", options.size, "The side to crop those to (default: 256)")
      ->check(CLI::Range(17, 4096))
      ->needs(content);
  command.add_option("--only", options.only, "The row, if the samples are a run");
  add_extractor(command, options.extractor);
  command.add_option("--protocol", options.protocol, "Default: exact, but adm in the evaluator's form")
      ->check(one_of(kProtocols));
  command.add_flag("--fid-infinity", options.fid_infinity, "Also extrapolate FID to infinite samples");
  command.add_option("--out", options.out, "Keep the result as a row of this run");
  command.add_option("--name", options.name, "That row's name")->check([](const std::string& name) {
    return name.size() <= 80 ? "" : "give at most 80 bytes";
  });
  command.add_flag("--json", options.json, "Print JSON");
  line.add_job(command, options.job);
}

void add_export(CommandLine& line) {
  auto [command, options] =
      line.add<ExportOptions>("export", "Write a row's images as an ADM npz or a folder of PNGs",
                              "runs/fashion --only filter -o filter.npz", export_command);
  command.add_option("run", options.run, "The run's folder")->required();
  command.add_option("--only", options.row, "The row");
  command.add_option("-o,--output", options.output, "FILE.npz or a new folder")->required();
}

void add_status(CommandLine& line) {
  auto [command, options] =
      line.add<StatusOptions>("status", "Show a run's progress and interim metrics; safe while it runs",
                              "runs/fashion", status_command);
  command.add_option("run", options.run, "The run's folder")->required();
  command.add_flag("!--no-metrics", options.metrics, "Skip the interim metrics");
  command.add_flag("--count", options.count, "Print only the number of stored samples");
  command.add_flag("--pending", options.pending,
                   "Print only the number of rows that are neither scored nor failed");
  command.add_flag("--json", options.json, "Print JSON");
}

void add_submit(CommandLine& line) {
  auto [command, options] =
      line.add<SubmitOptions>("submit", "Submit a run to Slurm, as a job that requeues itself",
                              "imagenet256 --nodes 8 --site site.yaml", submit_command);
  add_sweep(command, options.run);
  add_ranks_options(command, options.run.job);
  command.add_option("--nodes", options.nodes, "Default: 1")->check(CLI::Range(1, 65'536));
  command.add_option("--site", options.site, "The cluster's settings (default: ~/.config/ballast/site.yaml)");
  command.add_flag("--print", options.print, "Show the script instead");
  command.callback([&] {
    for (const char* flag : {"--device", "--gather", "--rank-timeout", "--time-limit", "--commit-every"}) {
      for (const auto& value : command.get_option(flag)->results())
        options.run_flags.push_back(flag + ("=" + value));
    }
  });
}

void add_reference(CommandLine& line) {
  auto [command, options] = line.add<ReferenceOptions>("reference", "Make an ADM reference batch from images",
                                                       "photos/ --size 256 -o photos.npz", reference_command);
  command.add_option("images", options.images, "An npz, npy, folder, zip or run")->required();
  command.add_option("-o,--output", options.output, "FILE.npz")->required();
  command.add_option("--size", options.size, "The side to crop to (default: that of the images)")
      ->check(CLI::Range(1, 4096));
  command.add_option("--keep", options.keep, "Images to keep beside the statistics of all (default: 10000)")
      ->check(CLI::Range(int64_t{1}, kMostSamples));
  add_extractor(command, options.extractor);
  line.add_job(command, options.job);
}

void add_fetch(CommandLine& line) {
  auto [command, options] =
      line.add<ExperimentChoice>("fetch", "Download an experiment's published inputs, or one of them by name",
                                 "imagenet256", fetch_command);
  add_experiment(command, options)->required();
}

void add_doctor(CommandLine& line) {
  auto [command, options] =
      line.add<DoctorOptions>("doctor", "Check the ranks, the fused ops and an experiment's networks",
                              "fashion --ranks 2", [](const DoctorOptions& doctor) {
                                return doctor.published ? check_published_command(doctor.job)
                                                        : doctor_command(doctor.experiment, doctor.job);
                              });
  CLI::Option* experiment = add_experiment(command, options.experiment);
  command
      .add_flag("--published", options.published,
                "Fetch ADM's 128-pixel sample batch, score it, and compare with the published figures")
      ->excludes(experiment);
  line.add_job(command, options.job);
}

void add_bench(CommandLine& line) {
  auto [command, options] = line.add<BenchOptions>("bench", "Time a whole guided step, on random weights",
                                                   "adm256 --batch 8", bench_command);
  command.add_option("model", options.model, "Default: fashion")
      ->check(one_of(denoiser_presets()) | one_of(dit_presets()));
  command.add_option("overrides", options.overrides,
                     "Settings of the row as key=value, such as method=freedom");
  command.add_option("--batch", options.batch, "Default: as a run would choose")
      ->check(CLI::Range(int64_t{1}, kLargestBatch));
  command.add_option("--steps", options.steps, "In each timed trajectory (default: 20)")
      ->check(CLI::Range(2, 1000));
  command.add_option("--repeats", options.repeats, "Timed trajectories (default: 5)")
      ->check(CLI::Range(1, 1000));
  command.add_option("--precision", options.precision)->check(one_of(kPrecisions));
  command.add_option("--guidance", options.guidance)->check(one_of(kGuidances));
  command.add_flag("--json", options.json, "Print JSON");
  add_device(command, options.job);
}

}  // namespace
}  // namespace ballast

// NOLINTNEXTLINE(bugprone-exception-escape): only printing the error could throw.
int main(int argc, char** argv) try {
  // A file-size quota then fails a write, with a message, instead of killing the process.
  std::signal(SIGXFSZ, SIG_IGN);
  using namespace ballast;
  // A job script that copies an unset variable leaves it empty, on which LLVM's OpenMP aborts.
  if (!threads_asked_for()) unsetenv("OMP_NUM_THREADS");
  CommandLine line({argv + 1, argv + argc});
  for (const auto add : {add_run, add_tune, add_sample, add_score, add_export, add_status, add_submit,
                         add_report_commands, add_gate_commands, add_equivalence, add_training_commands,
                         add_reference, add_fetch, add_doctor, add_bench})
    add(line);
  return line.execute();
} catch (const std::exception& error) {
  const auto [status, message] = ballast::outcome_of(error);
  fmt::print(stderr, "ballast: {}\n", message);
  return status;
}
