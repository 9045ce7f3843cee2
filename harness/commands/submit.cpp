#include <cstdlib>

#include "cluster/gpu.h"
#include "cluster/slurm.h"
#include "formats/atomic_file.h"
#include "formats/error.h"
#include "harness/commands/commands.h"
#include "harness/experiment/document.h"
#include "harness/run/display.h"

namespace ballast {
namespace {

namespace fs = std::filesystem;

Site read_site(fs::path path) {
  Site site{.gpus_per_node = built_with_cuda() ? 8 : 0};
  if (path.empty()) {
    const char* configuration = std::getenv("XDG_CONFIG_HOME");
    path =
        resolve_path(configuration && *configuration ? configuration : "~/.config", {}) / "ballast/site.yaml";
    if (!fs::exists(path)) return site;
  }
  const Document document = read_document(path);
  if (document.shared.empty()) throw InputError("{} holds no settings", path.string());
  Settings settings(document.shared);
  for (const auto& [key, text] : {std::pair{"partition", &site.partition},
                                  {"account", &site.account},
                                  {"qos", &site.qos},
                                  {"time", &site.time},
                                  {"memory", &site.memory},
                                  {"gpu_type", &site.gpu_type},
                                  {"mpi", &site.mpi}}) {
    settings.read(key, *text);
  }
  for (const auto& [key, count] : {std::pair{"gpus_per_node", &site.gpus_per_node},
                                   {"tasks_per_node", &site.tasks_per_node},
                                   {"cpus_per_task", &site.cpus_per_task},
                                   {"signal_seconds", &site.signal_seconds},
                                   {"max_restarts", &site.max_restarts}}) {
    settings.read(key, *count, 0, 65'535);
  }
  settings.read("gpus_per_task", site.gpus_per_task);
  site.sbatch = settings.list("sbatch").value_or(site.sbatch);
  site.setup = settings.list("setup").value_or(site.setup);
  settings.refuse_unknown_keys();
  return site;
}

}  // namespace

int submit_command(const SubmitOptions& options) {
  const RunOptions& run = options.run;
  const Experiment experiment = load_experiment(run.experiment);
  const Site site = read_site(options.site);
  check_inputs(experiment);

  const Store store(fs::absolute(run.out_for(experiment)));
  const std::string program = fs::read_symlink("/proc/self/exe");
  std::vector<std::string> command{program, "run", experiment.path};
  command.insert(command.end(), run.experiment.overrides.begin(), run.experiment.overrides.end());
  for (const auto& rows : run.experiment.only) command.push_back("--only=" + rows);
  command.insert(command.end(), {"--out", store.root()});
  if (run.resume.accept_code) command.emplace_back("--accept-code-change");
  command.insert(command.end(), options.run_flags.begin(), options.run_flags.end());
  const std::string script = batch_script({"ballast-" + experiment.name,
                                           options.nodes,
                                           fs::current_path(),
                                           store.root(),
                                           command,
                                           {program, "status", store.root(), "--count"},
                                           {program, "status", store.root(), "--pending"}},
                                          site);
  if (options.print) {
    print(script);
    return kDone;
  }
  if (site.gpus_per_node > 0 && !built_with_cuda())
    throw InputError("the job asks for GPUs, but this build has no CUDA; run ./bootstrap build --cuda");
  write_file(store.root() / "job.sbatch", script);
  return submit_script(store.root() / "job.sbatch") ? kDone : kFailed;
}

}  // namespace ballast
