#pragma once

#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace ballast {

class Watchdog;

/// Another rank has failed or stopped. Let it pass up to `World::conclude`.
class PeerLeft : public std::runtime_error {
 public:
  PeerLeft() : std::runtime_error("another rank has left the job") {}
};

/// How a rank's work ended.
struct Outcome {
  int status = 0;
  std::string message;
};

/// The ranks of this job. A process that no launcher started is a world of one, and never touches MPI.
///
/// Every collective begins with a meeting over MPI, where waiting is harmless and a rank that has failed can
/// say so. No rank is ever left alone in a collective.
class World {
 public:
  /// A world of one, whatever started this process.
  World();
  /// Joins the job. `rank_timeout` is the watchdog's, in seconds.
  explicit World(double rank_timeout);
  ~World();

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] bool leads() const { return rank_ == 0; }
  [[nodiscard]] const std::vector<std::string>& hosts() const { return hosts_; }
  [[nodiscard]] const std::string& host() const { return hosts_[rank_]; }
  /// This rank's number among those of its host.
  [[nodiscard]] int local_rank() const;

  void meet();
  /// What `make` returns on rank 0, the only one that calls it.
  std::string from_leader(const std::function<std::string()>& make);
  std::vector<std::string> from_all(const std::string& own);

  /// Every rank calls this last, whatever happened, and gets all the ranks' outcomes.
  std::vector<Outcome> conclude(const Outcome& own);

  /// Ends the job with `complaint` if the next call of `pulse` takes longer than the rank timeout allows.
  void expect_progress(const std::string& complaint);

 private:
  [[nodiscard]] bool anyone_leaving(bool leaving) const;
  [[nodiscard]] std::vector<std::string> exchange(const std::string& own) const;

  int rank_ = 0, size_ = 1;
  std::vector<std::string> hosts_;
  double rank_timeout_ = 0;
  bool joined_ = false, broken_ = false;
  std::unique_ptr<Watchdog> watchdog_;
};

std::string host_name();
std::string mpi_version();

}  // namespace ballast
