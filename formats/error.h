#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <utility>

namespace ballast {

/// Something that the user gave is wrong. The message names the cause; the program exits with status 2.
class InputError : public std::runtime_error {
 public:
  template <class... Args>
  explicit InputError(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

}  // namespace ballast
