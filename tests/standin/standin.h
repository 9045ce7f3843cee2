// What tests can ask of the stand-in GPU. docs/verification.md says what it catches, and what it cannot.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace ballast::standin {

struct Counts {
  int64_t launches = 0;  ///< Of kernels, ATen's ops and whole graphs.
  int64_t bytes = 0;     ///< In the operands and results of ATen's ops.
  int64_t waits = 0;     ///< Of the host, for all that the device has queued.
};

/// By op, since the last call.
std::map<std::string, Counts> take_counts();
Counts total(const std::map<std::string, Counts>& counts);

/// An allocation that would leave more bytes than this in use is out of memory.
void limit_memory(int64_t bytes);
int64_t memory_in_use();

}  // namespace ballast::standin
