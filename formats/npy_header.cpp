#include "formats/npy_header.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>

#include "formats/byte_cursor.h"
#include "formats/element_type.h"

namespace ballast {
namespace {

InputError bad_field(std::string_view key) { return InputError("damaged npy header: no valid '{}'", key); }

std::string_view skip(std::string_view text, std::string_view letters) {
  return text.substr(std::min(text.find_first_not_of(letters), text.size()));
}

/// The header is a Python dict literal. This is its text from the value of `key` on.
std::string_view value_of(std::string_view dict, std::string_view key) {
  // From the back, because a record type, which comes first, may have fields of the same names.
  const auto position = dict.rfind(key);
  if (position == std::string_view::npos) throw bad_field(key);
  const auto rest = skip(dict.substr(position + key.size()), "'\" ");
  if (!rest.starts_with(':')) throw bad_field(key);
  return skip(rest.substr(1), " ");
}

std::vector<int64_t> parse_shape(std::string_view text) {
  if (!text.starts_with('(')) throw bad_field("shape");
  std::vector<int64_t> shape;
  for (text = skip(text.substr(1), " "); !text.starts_with(')');) {
    const auto* start = text.data();
    const auto [end, error] = std::from_chars(start, start + text.size(), shape.emplace_back());
    if (error != std::errc()) throw bad_field("shape");
    text = skip(text.substr(end - start), "L, ");  // Python 2 ends long integers in L.
  }
  return shape;
}

NpyHeader parse_dict(std::string_view dict) {
  NpyHeader header;
  header.shape = parse_shape(value_of(dict, "shape"));
  const auto order = value_of(dict, "fortran_order");
  header.fortran_order = order.starts_with("True");
  if (!header.fortran_order && !order.starts_with("False")) throw bad_field("fortran_order");

  if (dict.find('[') != std::string_view::npos) return header;  // A record type is a list of fields.
  const auto quoted = skip(value_of(dict, "descr"), "'\"");
  const auto type = quoted.substr(0, quoted.find_first_of("'\""));
  header.big_endian = type.starts_with('>');
  header.type = element_type(&ElementType::numpy, skip(type, "<>|="));
  return header;
}

}  // namespace

std::string NpyHeader::describe() const {
  const auto name = type == c10::ScalarType::Undefined ? "non-numeric" : c10::getDtypeNames(type).first;
  return fmt::format("{} [{}]", name, fmt::join(shape, ", "));
}

void NpyHeader::check_length(const ByteStream& stream) const {
  const auto count = count_elements(shape);
  if (type == c10::ScalarType::Undefined) return;
  const auto needed = count * element_bytes(type), present = stream.size() - data_offset;
  if (present < needed)
    throw InputError("cut off: {} needs {} bytes, and {} are there", describe(), needed, present);
}

NpyHeader read_npy_header(ByteStream& stream) {
  constexpr int64_t kLongestPreamble = 12, kLongestDict = 1 << 20;
  const auto preamble = stream.head(kLongestPreamble);
  if (!preamble.starts_with(kNpyMagic)) throw wrong_format(preamble, "an npy array");
  ByteCursor input(preamble);
  input.take(kNpyMagic.size());
  const auto version = input.number<uint8_t>();
  if (version < 1 || version > 3) throw InputError("npy version {}; versions 1 to 3 are read", version);
  input.take(1);
  const int64_t length = version == 1 ? input.number<uint16_t>() : input.number<uint32_t>();
  if (length > kLongestDict)
    throw InputError("an npy header of {} bytes; the limit is {}", length, kLongestDict);

  const auto start = std::ssize(preamble) - std::ssize(input.rest());
  std::string dict(length, '\0');
  stream.read(start, length, dict.data());
  auto header = parse_dict(dict);
  header.data_offset = start + length;
  header.check_length(stream);
  return header;
}

std::string format_npy_header(c10::ScalarType type, const std::vector<int64_t>& shape) {
  const auto* entry = std::ranges::find(kElementTypes, type, &ElementType::type);
  TORCH_CHECK(entry != kElementTypes.end() && !entry->numpy.empty(), "npy files cannot hold ", type);
  auto dict = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                          element_bytes(type) == 1 ? '|' : '<', entry->numpy, fmt::join(shape, ", "),
                          shape.size() == 1 ? "," : "");
  constexpr size_t kPreamble = 10, kAlignment = 64;
  dict.append(kAlignment - 1 - (kPreamble + dict.size()) % kAlignment, ' ').push_back('\n');
  return std::string(kNpyMagic) + '\1' + '\0' + static_cast<char>(dict.size() % 256) +
         static_cast<char>(dict.size() / 256) + dict;
}

}  // namespace ballast
