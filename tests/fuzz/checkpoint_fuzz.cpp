#include "formats/checkpoint.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/memory_file.h"

void ballast::fuzz(std::string_view bytes) {
  for (const auto& [name, tensor] : read_checkpoint(memory_file(bytes))) {
    if (tensor.numel() == 0) continue;
    int64_t last = 0;
    for (int64_t axis = 0; axis < tensor.dim(); ++axis) last += (tensor.size(axis) - 1) * tensor.stride(axis);
    const auto* start = static_cast<const volatile char*>(tensor.const_data_ptr());
    [[maybe_unused]] const char last_byte = start[(last + 1) * tensor.element_size() - 1];
  }
}
