#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <ostream>
#include <string>
#include <vector>

namespace ballast::test {

class TemporaryFolder;
using Words = std::vector<std::string>;

inline Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

struct Finished {
  int status;  ///< 128 plus the signal's number, if one ended it.
  std::string out, err;
};

std::ostream& operator<<(std::ostream& stream, const Finished& finished);

/// A child process whose output is kept. Leading NAME=VALUE words set its environment, as for `env`.
class Process {
 public:
  explicit Process(const Words& command);
  /// Kills it if it is still running.
  ~Process();

  void signal(int number) const;
  /// Kills it after `seconds`.
  Finished wait(double seconds = 600);
  [[nodiscard]] bool is_running() const;
  /// The processes below it that have no children of their own: a launcher's ranks.
  [[nodiscard]] std::vector<pid_t> leaves() const;

 private:
  std::unique_ptr<TemporaryFolder> folder_;
  pid_t pid_ = 0;
};

/// Polls for up to `seconds`, and returns whether `condition` came true.
bool eventually(const std::function<bool()>& condition, double seconds = 120);
bool is_alive(pid_t pid);

/// The start of an mpirun command for `ranks` ranks on this host.
Words mpirun(int ranks);

}  // namespace ballast::test
