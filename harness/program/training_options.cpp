#include "harness/program/command_line.h"
#include "harness/train/command.h"

namespace ballast {

void add_training_commands(CommandLine& line) {
  auto [command, options] =
      line.add<TrainOptions>("train", "Train a classifier or a denoiser; the same command continues",
                             "train/clean_classifier256 data=imagenet/train", train_command);
  command.add_option("recipe", options.recipe, "A YAML file or a bundled name")->required();
  command.add_option("overrides", options.overrides, "Settings as key=value, such as steps=1000");
  command.add_option("--out", options.out, "The run's folder (default: runs/RECIPE)");
  add_duration(command, "--time-limit", options.time_limit, "Stop cleanly after this long");
  add_duration(command, "--save-every", options.save_seconds, "How much work a kill may cost (default: 5m)");
  line.add_job(command, options.job);
  command.add_flag("--accept-data-change", options.accept_data_change,
                   "Continue although images or labels have changed");
  command.add_flag("--dry-run", options.dry_run, "Say what is done, left and missing, and do nothing");
  command.add_flag("--json", options.json, "Print JSON");
}

}  // namespace ballast
