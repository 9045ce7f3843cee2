#include "formats/arrays.h"

#include <ATen/ops/empty.h>

#include <algorithm>

#include "formats/element_type.h"
#include "formats/npy_array.h"

namespace ballast {

NpyArray::NpyArray(std::unique_ptr<ByteStream> stream)
    : stream_(std::move(stream)), header_(read_npy_header(*stream_)) {}

at::Tensor NpyArray::read_all() {
  return header_.shape.empty() ? read_flat(0, 1).squeeze() : read_rows(0, header_.shape[0]);
}

at::Tensor NpyArray::read_rows(int64_t first, int64_t count) {
  auto shape = header_.shape;
  shape[0] = 1;
  const auto row_elements = count_elements(shape);
  shape[0] = count;
  if (!header_.fortran_order) return read_flat(first * row_elements, count * row_elements).view(shape);

  const auto columns = allocate(row_elements * count);
  auto* destination = static_cast<char*>(columns.data_ptr());
  if (count == header_.shape[0]) {
    read_into(destination, 0, columns.numel());
  } else {
    for (int64_t column = 0; column < row_elements; ++column) {
      read_into(destination + column * count * columns.element_size(), column * header_.shape[0] + first,
                count);
    }
  }
  std::vector<int64_t> strides(shape.size(), 1);
  for (size_t axis = 1; axis < shape.size(); ++axis) strides[axis] = strides[axis - 1] * shape[axis - 1];
  return columns.as_strided(shape, strides).contiguous();
}

at::Tensor NpyArray::read_flat(int64_t first, int64_t count) {
  auto elements = allocate(count);
  read_into(static_cast<char*>(elements.data_ptr()), first, count);
  return elements;
}

at::Tensor NpyArray::allocate(int64_t count) const {
  if (header_.type == c10::ScalarType::Undefined) throw InputError("not an array of real numbers");
  if (count * element_bytes(header_.type) > limits::kWholeArrayBytes) {
    throw InputError("{} is over the limit of {} bytes for reading at once", header_.describe(),
                     limits::kWholeArrayBytes);
  }
  return at::empty({count}, at::TensorOptions(header_.type));
}

void NpyArray::read_into(char* destination, int64_t first, int64_t count) {
  const auto width = element_bytes(header_.type);
  stream_->read(header_.data_offset + first * width, count * width, destination);
  if (!header_.big_endian) return;
  for (int64_t i = 0; i < count; ++i) std::reverse(destination + i * width, destination + (i + 1) * width);
}

std::map<std::string, ZipArchive::Member> npz_members(const ZipArchive& archive) {
  constexpr std::string_view kSuffix = ".npy";
  std::map<std::string, ZipArchive::Member> arrays;
  for (const auto& [name, member] : archive.members()) {
    if (name.ends_with(kSuffix) && !name.starts_with("__MACOSX/")) {
      arrays.emplace(name.substr(0, name.size() - kSuffix.size()), member);
    }
  }
  return arrays;
}

at::Tensor read_npy(const std::filesystem::path& path) {
  return naming(path, [&] { return NpyArray(open_file(path)).read_all(); });
}

std::map<std::string, at::Tensor> read_npz(const std::filesystem::path& path,
                                           const std::vector<std::string>& names) {
  return naming(path, [&] {
    std::map<std::string, at::Tensor> arrays;
    if (std::error_code ignored; !is_regular_file(path, ignored)) return arrays;
    if (!is_zip(open_file(path)->head(kHeadBytes))) return arrays;
    const ZipArchive archive(path);
    const auto members = npz_members(archive);
    for (const auto& name : names) {
      if (!members.contains(name)) continue;
      arrays[name] = naming(name, [&] { return NpyArray(archive.open(members.at(name))).read_all(); });
    }
    return arrays;
  });
}

}  // namespace ballast
