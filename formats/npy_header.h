#pragma once

#include <c10/core/ScalarType.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "formats/input_file.h"

namespace ballast {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

struct NpyHeader {
  c10::ScalarType type = c10::ScalarType::Undefined;  ///< Undefined: strings, objects, records and the like.
  bool big_endian = false;
  bool fortran_order = false;
  std::vector<int64_t> shape;
  int64_t data_offset = 0;

  /// "float32 [8, 28, 28]"
  [[nodiscard]] std::string describe() const;
  /// Throws an `InputError` unless `stream` holds all the data that this announces.
  void check_length(const ByteStream& stream) const;
};

/// Reads a header of version 1, 2 or 3, and checks that the stream holds all the data that it announces.
NpyHeader read_npy_header(ByteStream& stream);

/// The version 1 header of an array in C order.
std::string format_npy_header(c10::ScalarType type, const std::vector<int64_t>& shape);

}  // namespace ballast
