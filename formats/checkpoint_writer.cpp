#include "formats/checkpoint_writer.h"

#include <c10/util/strides.h>

#include <algorithm>

#include "formats/element_type.h"
#include "formats/zip_writer.h"

namespace ballast {
namespace {

// Pieces of a pickle of protocol 2. The letters are its opcodes.

template <class Number>
std::string bytes_of(Number value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string text(const std::string& value) { return "X" + bytes_of<uint32_t>(value.size()) + value; }
std::string integer(int64_t value) { return "\x8a\x08" + bytes_of(value); }
std::string tuple(const std::string& items) { return "(" + items + "t"; }
std::string global(std::string_view module, std::string_view name) {
  return fmt::format("c{}\n{}\n", module, name);
}
std::string call(const std::string& function, const std::string& arguments) {
  return function + tuple(arguments) + "R";
}

std::string pickled_integers(at::IntArrayRef values) {
  std::string items;
  for (const int64_t value : values) items += integer(value);
  return tuple(items);
}

std::string pickled(const at::Tensor& tensor, const std::string& storage) {
  const auto* type = std::ranges::find(kElementTypes, tensor.scalar_type(), &ElementType::type);
  TORCH_CHECK(type != kElementTypes.end() && type->torch.ends_with("Storage"), "cannot write a tensor of ",
              tensor.scalar_type());
  const std::string persistent_id = tuple(text("storage") + global("torch", type->torch) + text(storage) +
                                          text("cpu") + integer(tensor.numel())) +
                                    "Q";
  const std::string no_gradient = "\x89", no_hooks = call(global("collections", "OrderedDict"), "");
  return call(global("torch._utils", "_rebuild_tensor_v2"),
              persistent_id + integer(0) + pickled_integers(tensor.sizes()) +
                  pickled_integers(c10::contiguous_strides(tensor.sizes())) + no_gradient + no_hooks);
}

}  // namespace

void write_checkpoint(const std::filesystem::path& path, const StateDict& state) {
  std::vector<ZipEntry> entries{
      {"archive/data.pkl"}, {"archive/byteorder", "little"}, {"archive/version", "3\n"}};
  std::string items;
  for (int64_t count = 0; const auto& entry : state) {
    const at::Tensor& tensor = entry.second;
    const std::string storage = std::to_string(count++);
    items += text(entry.first) + pickled(tensor, storage);
    entries.push_back(
        {"archive/data/" + storage, "", static_cast<int64_t>(tensor.nbytes()), [&tensor] { return tensor; }});
  }
  entries.front().head = "\x80\x02}(" + items + "u.";
  write_zip(path, entries);
}

}  // namespace ballast
