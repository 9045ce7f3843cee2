#include "tests/fuzz/fuzz.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    ballast::fuzz({reinterpret_cast<const char*>(data), size});
  } catch (const ballast::InputError&) {
    return 0;
  }
  return 0;
}
