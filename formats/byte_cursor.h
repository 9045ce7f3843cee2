#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string_view>

#include "formats/error.h"

namespace ballast {

static_assert(std::endian::native == std::endian::little, "file contents are used in place");

/// Walks through bytes and never past their end.
class ByteCursor {
 public:
  explicit ByteCursor(std::string_view bytes) : rest_(bytes) {}

  std::string_view take(uint64_t count) {
    if (count > rest_.size()) {
      throw InputError("cut off or damaged: {} more bytes are needed, and {} are left", count, rest_.size());
    }
    const auto taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  /// A little-endian number.
  template <class Number>
  Number number() {
    Number value{};
    take(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }

  /// As many bytes as the `Length` in front of them says.
  template <class Length>
  std::string_view counted() {
    return take(number<Length>());
  }

  /// The bytes up to the next newline, which is dropped.
  std::string_view line() {
    const auto text = take(std::min(rest_.find('\n'), rest_.size()));
    take(1);
    return text;
  }

  [[nodiscard]] std::string_view rest() const { return rest_; }

 private:
  std::string_view rest_;
};

}  // namespace ballast
