#include "tests/support/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <map>
#include <sstream>
#include <thread>

#include "tests/support/support.h"

namespace ballast::test {
namespace {

/// A process's state and parent, or nothing if it has gone.
std::pair<char, pid_t> state_of(const std::string& pid) {
  const std::string line = read_text("/proc/" + pid + "/stat");
  std::pair<char, pid_t> state{'Z', 0};
  std::istringstream(line.substr(line.rfind(')') + 1)) >> state.first >> state.second;
  return state;
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, const Finished& finished) {
  return stream << "status " << finished.status << "\n" << finished.out << finished.err;
}

Process::Process(const Words& command) : folder_(std::make_unique<TemporaryFolder>()) {
  Words words = Words{"env"} + command;
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (auto& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, 0, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, 1, (*folder_ / "out").c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_addopen(&actions, 2, (*folder_ / "err").c_str(), O_WRONLY | O_CREAT, 0600);
  const int error = posix_spawnp(&pid_, "env", &actions, nullptr, pointers.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  TORCH_CHECK(error == 0, "cannot start ", command[0]);
}

Process::~Process() {
  if (pid_ == 0) return;
  signal(SIGKILL);
  waitpid(pid_, nullptr, 0);
}

void Process::signal(int number) const {
  if (pid_ != 0) kill(pid_, number);
}

bool Process::is_running() const { return pid_ != 0 && is_alive(pid_); }

Finished Process::wait(double seconds) {
  if (!eventually([&] { return !is_running(); }, seconds)) signal(SIGKILL);
  int status = 0;
  waitpid(std::exchange(pid_, 0), &status, 0);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), read_text(*folder_ / "out"),
          read_text(*folder_ / "err")};
}

std::vector<pid_t> Process::leaves() const {
  std::map<pid_t, std::vector<pid_t>> children;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    const std::string name = entry.path().filename();
    if (std::isdigit(name[0]) != 0) children[state_of(name).second].push_back(std::stoi(name));
  }
  std::vector<pid_t> below = children[pid_], result;
  for (size_t i = 0; i < below.size(); ++i) {
    const auto& next = children[below[i]];
    if (next.empty()) result.push_back(below[i]);
    below.insert(below.end(), next.begin(), next.end());
  }
  return result;
}

bool eventually(const std::function<bool()>& condition, double seconds) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  for (; !condition(); std::this_thread::sleep_for(std::chrono::milliseconds(2))) {
    if (std::chrono::steady_clock::now() > end) return false;
  }
  return true;
}

bool is_alive(pid_t pid) { return state_of(std::to_string(pid)).first != 'Z'; }

Words mpirun(int ranks) {
  return {"OMPI_ALLOW_RUN_AS_ROOT=1",
          "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
          "OMPI_MCA_pml=ob1",
          "OMPI_MCA_btl=^tcp,openib,uct,ofi",
          BALLAST_MPIRUN,
          "--oversubscribe",
          "-n",
          std::to_string(ranks)};
}

}  // namespace ballast::test
