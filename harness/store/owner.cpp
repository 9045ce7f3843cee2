#include "harness/store/owner.h"

#include <unistd.h>

#include <fstream>
#include <random>

#include "cluster/stop.h"
#include "cluster/world.h"
#include "formats/error.h"
#include "harness/common/ticker.h"

namespace ballast {
namespace {

constexpr double kBeatSeconds = 0.5;
/// How long a mark may stand still: longer if its process is known to exist, and may only be waiting for the
/// disk.
constexpr double kRemoteWatchSeconds = 5, kLocalWatchSeconds = 20;

Json read_mark(const std::filesystem::path& path) try { return read_json(path); } catch (const InputError&) {
  return nullptr;
}

/// Known at once for a process of this host. A killed one may linger as a zombie.
bool has_died(const Json& mark) {
  if (mark.value("host", "") != host_name()) return false;
  std::string line;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", mark.value("pid", 0))), line);
  return line.empty() || line.find(") Z ") != std::string::npos;
}

}  // namespace

Json Owner::find(const Store& store) {
  const Json first = read_mark(store.owner_path());
  const double patience =
      !first.is_null() && first.value("host", "") == host_name() ? kLocalWatchSeconds : kRemoteWatchSeconds;
  Json latest = first;
  for (const Stopwatch watch; !latest.is_null() && !has_died(latest) && watch.seconds() < patience;) {
    // Two beats, since a job that has just been killed may still finish one.
    if (latest["token"] != first["token"] || latest.value("beat", 0) >= first.value("beat", 0) + 2)
      return latest;
    pulse();
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    latest = read_mark(store.owner_path());
  }
  return nullptr;
}

Owner::Owner(const Store& store) : path_(store.owner_path()) {
  if (std::filesystem::exists(store.root()) && !std::filesystem::is_directory(store.root())) {
    throw InputError("{} is a file, and a run needs a folder", store.root().string());
  }
  if (const Json other = find(store); !other.is_null()) {
    throw InputError(
        "{} is in use by another job (process {} on host {}); wait for it, or choose another --out",
        store.root().string(), other.value("pid", 0), other.value("host", ""));
  }
  std::filesystem::create_directories(store.root());
  store.remove_unfinished_files();
  mark_ = {{"host", host_name()}, {"pid", getpid()}, {"token", std::random_device()()}, {"beat", 0}};
  write_json(path_, mark_);
  heart_ = every(kBeatSeconds, [this] { beat(); });
}

Owner::~Owner() {
  heart_ = {};
  try {
    if (is_ours()) std::filesystem::remove(path_);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a mark that stays behind is harmless.
  }
}

bool Owner::is_ours() const {
  const Json current = read_mark(path_);
  return current.is_null() || current.value("token", Json()) == mark_.at("token");
}

void Owner::publish(const Json& progress) {
  const std::scoped_lock lock(mutex_);
  mark_["progress"] = progress;
}

void Owner::beat() try {
  const std::scoped_lock lock(mutex_);
  if (is_ours()) {
    mark_["beat"] = mark_["beat"].get<int64_t>() + 1;
    write_json(path_, mark_);
  } else if (!stop_requested()) {
    fmt::print(stderr, "ballast: another job has taken over {}\n", path_.parent_path().string());
    request_stop();
  }
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next shard reports a failing disk.
}

}  // namespace ballast
