#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace ballast {

/// A thread on every rank that spreads stop requests, and ends the job when a rank falls silent or stalls.
class Watchdog {
 public:
  /// A rank is silent when its thread has not been heard for `timeout` seconds. It has stalled when its main
  /// work has not pulsed for `kStallFactor` times as long.
  static constexpr double kStallFactor = 20;

  Watchdog(int rank, std::vector<std::string> hosts, double timeout);
  /// Waits until every rank has said goodbye.
  ~Watchdog();

  /// Ends the job with `complaint` unless the main work pulses within `seconds`.
  void expect_pulse(double seconds, std::string complaint);

 private:
  void watch();
  bool serve_beats();
  bool send_beats();
  void check_own_pulse();
  void give_up(int rank, const std::string& complaint);

  int rank_;
  std::vector<std::string> hosts_;
  double timeout_;

  double now_ = 0;  ///< Seconds in which this thread was running, so that a suspended job accuses nobody.
  std::vector<double> last_heard_;  ///< Infinite after a goodbye.
  double last_sent_ = 0, last_pulse_ = 0, abort_at_ = 0;
  uint64_t pulses_seen_ = 0;
  bool awaiting_answer_ = false;

  struct Expectation {
    uint64_t pulses = 0;
    double seconds = 0;
    std::string complaint;
  } expectation_;
  std::mutex mutex_;
  std::atomic<bool> leaving_ = false;
  std::thread thread_;
};

}  // namespace ballast
