// The one flag by which signals, a time limit and other ranks ask this process to stop, and its sign of life.
#pragma once

#include <cstdint>
#include <stdexcept>

namespace ballast {

class Stopped : public std::runtime_error {
 public:
  Stopped() : std::runtime_error("stopped; finished work is saved, and the same command continues") {}
};

/// Makes TERM, INT, USR1, USR2 and ALRM request a stop. Call it first: a scheduler may signal at once.
void catch_stop_signals();
void stop_after(double seconds);

void request_stop();
bool stop_requested();

/// Tells the watchdog that the main work is moving. `pulses` counts the calls.
void pulse();
uint64_t pulses();

/// Pulses, and throws `Stopped` if a stop was requested. Long work calls it every second or so.
void carry_on();

}  // namespace ballast
