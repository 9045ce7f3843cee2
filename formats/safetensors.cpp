#include <nlohmann/json.hpp>

#include "formats/byte_cursor.h"
#include "formats/checkpoint_index.h"
#include "formats/element_type.h"

namespace ballast {
namespace {

std::vector<int64_t> header_integers(const nlohmann::json& list) {
  std::vector<int64_t> result;
  for (const auto& entry : list.get_ref<const nlohmann::json::array_t&>()) {
    if (!entry.is_number_unsigned()) throw InputError("damaged: a size or offset is no whole number");
    result.push_back(entry.get<int64_t>());
  }
  return result;
}

/// A tensor, and its bytes within `data`.
std::pair<StoredTensor, std::string_view> describe_entry(const nlohmann::json& entry, std::string_view data) {
  StoredTensor tensor{.type = element_type(&ElementType::safetensors, entry.at("dtype").get<std::string>()),
                      .sizes = header_integers(entry.at("shape"))};
  const auto count = count_elements(tensor.sizes);
  tensor.strides.assign(tensor.sizes.size(), 1);
  for (auto axis = std::ssize(tensor.sizes) - 1; axis > 0; --axis) {
    tensor.strides[axis - 1] = tensor.strides[axis] * tensor.sizes[axis];
  }

  const auto range = header_integers(entry.at("data_offsets"));
  if (range.size() != 2 || range[0] < 0 || range[1] < range[0]) throw InputError("damaged: bad data_offsets");
  const auto bytes = ByteCursor(data).take(range[1]).substr(range[0]);
  if (tensor.type != c10::ScalarType::Undefined && std::ssize(bytes) != count * element_bytes(tensor.type)) {
    throw InputError("damaged: {} bytes for {} elements of type {}", bytes.size(), count,
                     c10::toString(tensor.type));
  }
  return {tensor, bytes};
}

nlohmann::json parse_header(std::string_view text) {
  return nlohmann::json::parse(text, [](int depth, auto, const auto&) {
    if (depth > limits::kNesting)
      throw InputError("its header is nested more than {} deep", limits::kNesting);
    return true;
  });
}

}  // namespace

bool is_safetensors(std::string_view head) {
  return head.size() > 8 && head[8] == '{' && ByteCursor(head).number<uint64_t>() <= limits::kWholeFileBytes;
}

CheckpointIndex index_safetensors(const SharedBytes& file) {
  ByteCursor input(file.bytes);
  StoredDict tensors;
  std::map<std::string, Storage> storages;
  try {
    const auto header = parse_header(input.counted<uint64_t>());
    for (const auto& entry : header.get_ref<const nlohmann::json::object_t&>()) {
      const auto& name = entry.first;
      if (name == "__metadata__") continue;
      auto [tensor, bytes] =
          naming(printable(name), [&] { return describe_entry(entry.second, input.rest()); });
      tensor.storage = name;
      tensors[name] = std::move(tensor);
      storages[name].data = {bytes, file.owner};
    }
  } catch (const nlohmann::json::exception& error) {
    throw InputError("damaged safetensors header: {}", printable(error.what()));
  }
  CheckpointIndex index{
      .storage = [all = std::move(storages)](const std::string& name) { return all.at(name); }};
  if (!tensors.empty()) index.state_dicts[""] = std::move(tensors);
  return index;
}

}  // namespace ballast
