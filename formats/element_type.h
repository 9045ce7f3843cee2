#pragma once

#include <c10/core/ScalarType.h>

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "formats/error.h"
#include "formats/limits.h"

namespace ballast {

/// A type of tensor element, and its name in each format that has one for it.
struct ElementType {
  c10::ScalarType type;
  std::string_view torch;  ///< The storage class, or for newer types, which have none, the dtype.
  std::string_view safetensors;
  std::string_view numpy;
};

inline constexpr auto kElementTypes = std::to_array<ElementType>({
    {c10::kFloat, "FloatStorage", "F32", "f4"},
    {c10::kDouble, "DoubleStorage", "F64", "f8"},
    {c10::kHalf, "HalfStorage", "F16", "f2"},
    {c10::kBFloat16, "BFloat16Storage", "BF16", ""},
    {c10::kLong, "LongStorage", "I64", "i8"},
    {c10::kInt, "IntStorage", "I32", "i4"},
    {c10::kShort, "ShortStorage", "I16", "i2"},
    {c10::kChar, "CharStorage", "I8", "i1"},
    {c10::kByte, "ByteStorage", "U8", "u1"},
    {c10::kBool, "BoolStorage", "BOOL", "b1"},
    {c10::kComplexFloat, "ComplexFloatStorage", "C64", ""},
    {c10::kComplexDouble, "ComplexDoubleStorage", "", ""},
    {c10::kUInt16, "uint16", "U16", "u2"},
    {c10::kUInt32, "uint32", "U32", "u4"},
    {c10::kUInt64, "uint64", "U64", "u8"},
    {c10::kFloat8_e4m3fn, "float8_e4m3fn", "F8_E4M3", ""},
    {c10::kFloat8_e5m2, "float8_e5m2", "F8_E5M2", ""},
});

/// The type that `format` calls `name`, or `Undefined`.
inline c10::ScalarType element_type(std::string_view ElementType::* format, std::string_view name) {
  for (const auto& entry : kElementTypes) {
    if (!name.empty() && entry.*format == name) return entry.type;
  }
  return c10::ScalarType::Undefined;
}

inline int64_t element_bytes(c10::ScalarType type) { return static_cast<int64_t>(c10::elementSize(type)); }

/// The product of sizes that a file states. Once it has returned, no product of them can overflow.
inline int64_t count_elements(const std::vector<int64_t>& sizes) {
  if (std::ssize(sizes) > limits::kDimensions) {
    throw InputError("{} dimensions; the limit is {}", sizes.size(), limits::kDimensions);
  }
  int64_t product = 1;
  bool empty = false;
  for (const auto size : sizes) {
    if (size < 0) throw InputError("damaged: a size of {}", size);
    if (size > limits::kElements / product)
      throw InputError("over the limit of {} elements", limits::kElements);
    if (size == 0) empty = true;
    if (size > 0) product *= size;
  }
  return empty ? 0 : product;
}

}  // namespace ballast
