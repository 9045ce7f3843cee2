#include "harness/run/provenance.h"

#include <H5public.h>
#include <fmt/chrono.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <optional>
#include <sstream>

#include "harness/common/build_info.h"

namespace ballast {
namespace {

#ifdef __clang__
constexpr const char* kCompiler = __VERSION__;
#else
constexpr const char* kCompiler = "GCC " __VERSION__;
#endif

/// What git prints, unless it fails, is absent or is slow, as it can be on a cluster's file system.
std::optional<std::string> ask_git(const std::string& arguments) {
  const auto command = "timeout -s KILL 3 git --no-optional-locks -c core.fsmonitor=false " + arguments;
  // NOLINTNEXTLINE(bugprone-command-processor): no word of the command comes from outside.
  FILE* pipe = popen(("{ " + command + "; } </dev/null 2>/dev/null").c_str(), "re");
  if (pipe == nullptr) return std::nullopt;
  std::string text;
  for (int letter = 0; (letter = std::fgetc(pipe)) != EOF;) text += static_cast<char>(letter);
  return pclose(pipe) == 0 ? std::optional(text) : std::nullopt;
}

Json user_repository() {
  Json json{{"user_commit", nullptr}, {"user_commit_time", nullptr}, {"user_dirty", nullptr}};
  std::istringstream head(ask_git("log -1 --no-show-signature --format='%H %ct'").value_or(""));
  std::string commit;
  int64_t time = 0;
  if (!(head >> commit >> time)) return json;
  json.update({{"user_commit", commit}, {"user_commit_time", format_time(time)}});
  // Untracked files do not count, or the run's own folder would.
  if (const auto changes = ask_git("status --porcelain --untracked-files=no"))
    json["user_dirty"] = !changes->empty();
  return json;
}

std::string job_id() {
  for (const auto& [system, variable] : {std::pair{"slurm", "SLURM_JOB_ID"},
                                         {"pbs", "PBS_JOBID"},
                                         {"lsf", "LSB_JOBID"},
                                         {"github", "GITHUB_RUN_ID"},
                                         {"gitlab", "CI_JOB_ID"}}) {
    if (const char* id = std::getenv(variable); id && *id) return fmt::format("{}:{}", system, id);
  }
  return fmt::format("local:{}-{}", std::time(nullptr), getpid());
}

Json operating_system() {
  utsname system{};
  return uname(&system) == 0 ? Json(fmt::format("{} {} {}", system.sysname, system.release, system.machine))
                             : Json();
}

}  // namespace

const Json& cpu_model() {
  static const Json model = [] {
    std::ifstream file("/proc/cpuinfo");
    for (std::string line; std::getline(file, line);) {
      const size_t colon = line.find(": ");
      if (line.starts_with("model name") && colon != std::string::npos) return Json(line.substr(colon + 2));
    }
    return Json();
  }();
  return model;
}

const Json& circumstances() {
  static const Json facts = [] {
    Json json{{"dirty", std::string_view(kBuild.commit).ends_with("-dirty")}};
    if (std::string_view(kBuild.commit) == "unknown") json["dirty"] = nullptr;
    json.update(user_repository());
    json.update({{"job_id", job_id()},
                 {"hdf5", fmt::format("{}.{}.{}", H5_VERS_MAJOR, H5_VERS_MINOR, H5_VERS_RELEASE)},
                 {"compiler", kCompiler},
                 {"system", operating_system()}});
    return json;
  }();
  return facts;
}

std::string format_time(int64_t seconds_since_1970) {
  return fmt::format("{:%FT%TZ}", std::chrono::sys_seconds(std::chrono::seconds(seconds_since_1970)));
}

}  // namespace ballast
