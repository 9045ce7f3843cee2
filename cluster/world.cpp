#include "cluster/world.h"

#include <fmt/format.h>
#include <mpi.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "cluster/launch.h"
#include "cluster/stop.h"
#include "cluster/watchdog.h"

namespace ballast {

World::World() : hosts_{host_name()} {}

World::World(double rank_timeout) : World() {
  rank_timeout_ = rank_timeout;
  if (const int expected = launched_ranks(); expected > 0) {
    follow_launcher();
    int threading = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &threading);
    joined_ = true;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
    if (size_ == 1 && expected > 1) {
      throw LaunchError(
          fmt::format("{} tasks were started, but each believes that it is alone. Use 'srun --mpi=pmix', or "
                      "the mpirun of the MPI that Ballast was built with ({})",
                      expected, BALLAST_MPIRUN));
    }
    if (threading < MPI_THREAD_MULTIPLE) throw LaunchError("this MPI was built without MPI_THREAD_MULTIPLE");
    hosts_ = exchange(hosts_[0]);
  }
  watchdog_ = std::make_unique<Watchdog>(rank_, hosts_, rank_timeout);
}

World::~World() {
  watchdog_.reset();
  if (joined_) MPI_Finalize();
}

int World::local_rank() const {
  return static_cast<int>(std::count(hosts_.begin(), hosts_.begin() + rank_, host()));
}

bool World::anyone_leaving(bool leaving) const {
  int flag = leaving ? 1 : 0, done = 0;
  if (size_ == 1) return leaving;
  MPI_Request request = nullptr;
  MPI_Iallreduce(MPI_IN_PLACE, &flag, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD, &request);
  for (int naps = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE), done == 0;
       naps = std::min(naps + 1, 100)) {
    pulse();
    std::this_thread::sleep_for(std::chrono::microseconds(10 * naps));
  }
  return flag != 0;
}

void World::meet() {
  pulse();
  broken_ = broken_ || anyone_leaving(false);
  if (broken_) throw PeerLeft();
}

std::vector<std::string> World::exchange(const std::string& own) const {
  if (size_ == 1) return {own};
  const int length = static_cast<int>(own.size());
  std::vector<int> lengths(size_), starts(size_);
  MPI_Allgather(&length, 1, MPI_INT, lengths.data(), 1, MPI_INT, MPI_COMM_WORLD);
  std::exclusive_scan(lengths.begin(), lengths.end(), starts.begin(), 0);
  std::string joined(starts.back() + lengths.back(), '\0');
  MPI_Allgatherv(own.data(), length, MPI_CHAR, joined.data(), lengths.data(), starts.data(), MPI_CHAR,
                 MPI_COMM_WORLD);
  std::vector<std::string> all(size_);
  for (int rank = 0; rank < size_; ++rank) all[rank] = joined.substr(starts[rank], lengths[rank]);
  return all;
}

std::vector<std::string> World::from_all(const std::string& own) {
  meet();
  return exchange(own);
}

std::string World::from_leader(const std::function<std::string()>& make) {
  return from_all(leads() ? make() : "")[0];
}

std::vector<Outcome> World::conclude(const Outcome& own) {
  if (own.status != 0) request_stop();
  // This meeting pairs with whichever one the other ranks reach next.
  if (!broken_) broken_ = anyone_leaving(true);
  std::vector<Outcome> outcomes;
  for (const auto& text : exchange(static_cast<char>(own.status) + own.message))
    outcomes.push_back({text[0], text.substr(1)});
  return outcomes;
}

void World::expect_progress(const std::string& complaint) {
  // A large job's first NCCL call may well take a minute.
  if (watchdog_) watchdog_->expect_pulse(4 * rank_timeout_, complaint);
}

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::string mpi_version() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  const std::string version = text.data();
  return version.substr(0, version.find_first_of(",\n"));
}

}  // namespace ballast
