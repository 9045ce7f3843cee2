#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <thread>

#include "harness/common/json.h"

namespace ballast {

/// Shows on standard error how far some work is, its rate and the time left: as a bar on a terminal, and
/// otherwise as a line now and then.
class Progress {
 public:
  struct Count {
    int64_t done = 0, total = 0;
  };

  /// `count` is polled from another thread, and `publish` is told each reading.
  Progress(std::string verb, std::string unit, std::function<Count()> count,
           std::function<void(const Json&)> publish = {});
  ~Progress();

 private:
  struct Display;
  std::unique_ptr<Display> display_;
  std::jthread thread_;
};

/// Such as "42 s", "12 min" or "3.5 h".
std::string describe_duration(double seconds);

}  // namespace ballast
