#include "cluster/stop.h"

#include <unistd.h>

#include <atomic>
#include <cmath>
#include <csignal>

namespace ballast {
namespace {

std::atomic<bool> stopping;
std::atomic<uint64_t> pulse_count;

}  // namespace

void catch_stop_signals() {
  struct sigaction action = {};
  action.sa_handler = [](int) { stopping = true; };
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGTERM, SIGINT, SIGUSR1, SIGUSR2, SIGALRM}) sigaction(signal, &action, nullptr);
}

void stop_after(double seconds) { alarm(static_cast<unsigned>(std::ceil(seconds))); }

void request_stop() { stopping = true; }
bool stop_requested() { return stopping; }

void pulse() { ++pulse_count; }
uint64_t pulses() { return pulse_count; }

void carry_on() {
  pulse();
  if (stopping) throw Stopped();
}

}  // namespace ballast
