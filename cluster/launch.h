#pragma once

#include <stdexcept>
#include <string>
#include <vector>

namespace ballast {

/// The job was started in a way that cannot work. The message gives the remedy.
class LaunchError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// How many ranks mpirun or srun says it started; 0 if neither started this process.
int launched_ranks();

/// Runs this program with `arguments` as `ranks` ranks on this host, and returns the job's exit status.
/// A stop request here becomes a clean stop there, and the ranks die with this process.
int launch_ranks(int ranks, const std::vector<std::string>& arguments);

/// For a rank of `launch_ranks`, and harmless elsewhere.
void follow_launcher();
bool launcher_wants_stop();
/// Hands the job's status to the launcher, and returns what this rank should exit with. mpirun would print a
/// banner of its own for anything but 0.
int report_to_launcher(int status);

/// mpirun waits without end for a host that has been cut off, even after an abort. If it started this process
/// and is still there in a few seconds, this ends it.
void end_stuck_mpirun();

/// Whether a person is watching standard error, also through `launch_ranks`.
bool on_terminal();

}  // namespace ballast
