#include "cluster/launch.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <system_error>
#include <thread>
#include <utility>

#include "cluster/stop.h"

namespace ballast {
namespace {

/// Set for the ranks of `launch_ranks`: "terminal" or "plain".
constexpr const char* kLauncher = "BALLAST_LAUNCHER";
/// The path of a pipe that takes the job's status.
constexpr const char* kStatusPipe = "BALLAST_STATUS_PIPE";

std::array<int, 2> open_pipe(int flags) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC | flags) != 0)
    throw std::system_error(errno, std::generic_category(), "pipe");
  return ends;
}

int count_in(const char* variable) {
  const char* text = std::getenv(variable);
  return text ? static_cast<int>(std::strtol(text, nullptr, 10)) : 0;
}

void prepare_environment() {
  setenv(kLauncher, on_terminal() ? "terminal" : "plain", 1);
  setenv("OMPI_ALLOW_RUN_AS_ROOT", "1", 1);
  setenv("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1", 1);
  // Open MPI aborts without a home. On one host, probing for networks only costs seconds.
  setenv("HOME", "/", 0);
  setenv("OMPI_MCA_pml", "ob1", 0);
  setenv("OMPI_MCA_btl", "^tcp,openib,uct,ofi,usnic", 0);
  setenv("OMPI_MCA_osc", "^ucx", 0);
  setenv("UCX_MEM_EVENTS", "no", 0);
  // In a shell of salloc, this host may be outside the allocation that mpirun would insist on.
  for (const char* part : {"PRTE_MCA_ras", "PRTE_MCA_plm", "OMPI_MCA_ras", "OMPI_MCA_plm"})
    setenv(part, "^slurm", 0);
  // With more ranks than cores, a rank that spins in a collective starves the one that it waits for.
  setenv("OMPI_MCA_mpi_yield_when_idle", "1", 0);
}

/// In a process group of its own, since mpirun answers a terminal's INT by killing the ranks.
pid_t start(std::vector<std::string> command, int input) {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (auto& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  const pid_t parent = getpid(), child = fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot start the ranks");
  if (child > 0) return child;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() == parent && setsid() >= 0 && dup2(input, STDIN_FILENO) >= 0) execv(words[0], words.data());
  perror(words[0]);
  _exit(1);
}

}  // namespace

int launched_ranks() {
  for (const char* variable : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"}) {
    if (count_in(variable) > 0) return count_in(variable);
  }
  // A step of one task without PMIx is a shell or a wrapper, from which ranks may be started.
  const int tasks = count_in("SLURM_STEP_NUM_TASKS");
  return tasks > 1 || std::getenv("PMIX_RANK") != nullptr ? std::max(tasks, 1) : 0;
}

int launch_ranks(int ranks, const std::vector<std::string>& arguments) {
  prepare_environment();
  const std::string count = std::to_string(ranks);
  std::vector<std::string> command{BALLAST_MPIRUN,
                                   "--host",
                                   "localhost:" + count,
                                   "--oversubscribe",
                                   "--bind-to",
                                   "none",
                                   "-n",
                                   count,
                                   std::filesystem::read_symlink("/proc/self/exe")};
  command.insert(command.end(), arguments.begin(), arguments.end());

  // A stop travels as the end of rank 0's input. A signal could arrive before the ranks can catch it.
  auto input = open_pipe(0);
  const auto reports = open_pipe(O_NONBLOCK);
  setenv(kStatusPipe, ("/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(reports[1])).c_str(), 1);
  const pid_t mpirun = start(command, input[0]);
  close(input[0]);
  int status = 0;
  while (waitpid(mpirun, &status, WNOHANG) == 0) {
    if (stop_requested() && input[1] >= 0) close(std::exchange(input[1], -1));
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  if (unsigned char reported = 0; read(reports[0], &reported, 1) == 1) return reported;
  return WIFEXITED(status) && WEXITSTATUS(status) < 128 ? WEXITSTATUS(status) : 1;
}

void follow_launcher() {
  if (std::getenv(kLauncher) != nullptr) prctl(PR_SET_PDEATHSIG, SIGKILL);
}

bool launcher_wants_stop() {
  static const bool launched = std::getenv(kLauncher) != nullptr;
  pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
  return launched && poll(&input, 1, 0) > 0;
}

int report_to_launcher(int status) {
  const char* pipe = std::getenv(kStatusPipe);
  return pipe && std::ofstream(pipe).put(static_cast<char>(status)).flush() ? 0 : status;
}

void end_stuck_mpirun() {
  const pid_t parent = getppid();
  std::string name;
  std::ifstream("/proc/" + std::to_string(parent) + "/comm") >> name;
  if ((name != "prterun" && name != "orterun" && name != "mpirun" && name != "mpiexec") || fork() != 0)
    return;
  // The child outlives this rank. Repeated, TERM makes mpirun give up waiting, as a repeated Ctrl-C does.
  setsid();
  for (int descriptor = 0; descriptor < 1024; ++descriptor) close(descriptor);
  for (int tenths = 0; tenths < 70 && kill(parent, tenths < 50   ? 0
                                                   : tenths < 69 ? SIGTERM
                                                                 : SIGKILL) == 0;
       ++tenths)
    usleep(100'000);
  _exit(0);
}

bool on_terminal() {
  const char* launcher = std::getenv(kLauncher);
  return launcher ? std::string(launcher) == "terminal" : isatty(STDERR_FILENO) == 1;
}

}  // namespace ballast
