#include "cluster/watchdog.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <utility>

#include "cluster/launch.h"
#include "cluster/messages.h"
#include "cluster/stop.h"

namespace ballast {
namespace {

constexpr auto kTick = std::chrono::milliseconds(20);
constexpr double kBeatSeconds = 0.25;
/// Time for the other ranks to save their finished work.
constexpr double kGraceSeconds = 4;

}  // namespace

Watchdog::Watchdog(int rank, std::vector<std::string> hosts, double timeout)
    : rank_(rank), hosts_(std::move(hosts)), timeout_(timeout), last_heard_(hosts_.size()), thread_([this] {
        watch();
      }) {}

Watchdog::~Watchdog() {
  leaving_ = true;
  thread_.join();
}

void Watchdog::expect_pulse(double seconds, std::string complaint) {
  pulse();
  const std::scoped_lock lock(mutex_);
  expectation_ = {pulses(), seconds, std::move(complaint)};
}

void Watchdog::watch() {
  for (auto before = std::chrono::steady_clock::now(); rank_ == 0 ? serve_beats() : send_beats();) {
    std::this_thread::sleep_for(kTick);
    const auto after = std::chrono::steady_clock::now();
    now_ += std::min(std::chrono::duration<double>(after - std::exchange(before, after)).count(), 0.5);
    check_own_pulse();
    if (abort_at_ == 0 || now_ < abort_at_) continue;
    // MPI_Abort also ends ranks that are frozen, but may itself wait for a host that is gone.
    std::signal(SIGALRM, [](int) { _exit(1); });
    alarm(2);
    end_stuck_mpirun();
    if (hosts_.size() > 1) MPI_Abort(MPI_COMM_WORLD, 1);
    _exit(1);
  }
}

/// A beat is {stop, goodbye}, and its answer {stop}. Returns whether to go on.
bool Watchdog::serve_beats() {
  if (launcher_wants_stop()) request_stop();
  last_heard_[0] = INFINITY;
  while (const auto beat = hosts_.size() > 1 ? try_receive(Tag::kBeat) : std::nullopt) {
    const auto [stop, goodbye] = beat->words;
    if (stop != 0) request_stop();
    last_heard_[beat->rank] = goodbye != 0 ? INFINITY : now_;
    if (goodbye == 0) send(Tag::kBeatAnswer, {beat->rank, {stop_requested()}});
  }
  const auto quietest = std::ranges::min_element(last_heard_);
  if (now_ - *quietest > timeout_) {
    give_up(static_cast<int>(quietest - last_heard_.begin()),
            fmt::format("has not been heard for {:g} s", timeout_));
  }
  return !(leaving_ && std::isinf(*quietest));
}

bool Watchdog::send_beats() {
  if (const auto answer = try_receive(Tag::kBeatAnswer)) {
    if (answer->words[0] != 0) request_stop();
    awaiting_answer_ = false;
  }
  // Later than rank 0 would, so that its account of who is missing comes first.
  if (awaiting_answer_ && now_ - last_sent_ > timeout_ + 1)
    give_up(0, fmt::format("has not answered for {:g} s", timeout_));
  const bool goodbye = leaving_;
  if (awaiting_answer_ || (!goodbye && now_ - last_sent_ < kBeatSeconds)) return true;
  send(Tag::kBeat, {0, {stop_requested(), goodbye}});
  last_sent_ = now_;
  awaiting_answer_ = true;
  return !goodbye;
}

void Watchdog::check_own_pulse() {
  const uint64_t count = pulses();
  if (std::exchange(pulses_seen_, count) != count) last_pulse_ = now_;
  const std::scoped_lock lock(mutex_);
  const bool expected = expectation_.seconds > 0 && expectation_.pulses == count;
  const double limit = expected ? expectation_.seconds : kStallFactor * timeout_;
  if (now_ - last_pulse_ <= limit) return;
  give_up(rank_, expected ? expectation_.complaint : fmt::format("has made no progress for {:g} s", limit));
}

void Watchdog::give_up(int rank, const std::string& complaint) {
  if (abort_at_ > 0) return;
  fmt::print(stderr, "ballast: rank {} on host {} {}. Ending the job; the same command continues it.\n", rank,
             hosts_[rank], complaint);
  request_stop();
  abort_at_ = now_ + kGraceSeconds;
}

}  // namespace ballast
