#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

namespace ballast {

/// A thread that calls `tick`, which must not throw, after each pause of `seconds`, until it is destroyed.
inline std::jthread every(double seconds, std::function<void()> tick) {
  return std::jthread([seconds, tick = std::move(tick)](const std::stop_token& stop) {
    std::mutex mutex;
    std::condition_variable_any never;
    std::unique_lock lock(mutex);
    while (!never.wait_for(lock, stop, std::chrono::duration<double>(seconds),
                           [&] { return stop.stop_requested(); }))
      tick();
  });
}

class Stopwatch {
 public:
  [[nodiscard]] double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace ballast
