#include "formats/checkpoint.h"

#include <ATen/ops/from_blob.h>
#include <c10/core/CPUAllocator.h>

#include <set>

#include "formats/checkpoint_index.h"
#include "formats/element_type.h"
#include "formats/listing.h"
#include "formats/parallel.h"
#include "formats/zip_archive.h"

namespace ballast {
namespace {

CheckpointIndex index_checkpoint(const std::filesystem::path& path) {
  const auto head = open_file(path)->head(kHeadBytes);
  if (is_zip(head)) return index_zip_torch(map_file(path), path);
  if (is_legacy_torch(head)) return index_legacy_torch(map_file(path));
  if (is_safetensors(head)) return index_safetensors(map_file(path));
  throw wrong_format(head, "a torch.save or safetensors checkpoint");
}

/// The state dict at `key`, or else the only one below it.
const StoredDict& choose_dict(const std::map<std::string, StoredDict>& dicts, const std::string& key) {
  if (dicts.empty()) throw InputError("it holds no state dict");
  if (dicts.contains(key)) return dicts.at(key);
  std::vector<std::string> all, below;
  for (const auto& [path, dict] : dicts) {
    all.push_back(path.empty() ? "the top level (no key)" : path);
    if (key.empty() || path.starts_with(key + ".")) below.push_back(path);
  }
  if (below.empty())
    throw InputError("no state dict under the key '{}'; it has them at: {}", key, listing(all));
  if (below.size() > 1)
    throw InputError("it holds several state dicts; give one as the key: {}", listing(below));
  return dicts.at(below.front());
}

StoredDict strip_prefix(const StoredDict& dict, const std::string& prefix) {
  StoredDict kept;
  std::set<std::string> starts;
  for (const auto& [name, tensor] : dict) {
    if (name.starts_with(prefix)) kept[name.substr(prefix.size())] = tensor;
    const auto dot = name.find('.');
    starts.insert(dot == std::string::npos ? name : name.substr(0, dot + 1));
  }
  if (kept.empty()) {
    throw InputError("no tensor's name starts with '{}'; the names start with: {}", prefix, listing(starts));
  }
  return kept;
}

void check_bounds(const StoredTensor& tensor, const Storage& storage) {
  const auto available = std::ssize(storage.data.bytes) / element_bytes(tensor.type);
  const bool empty = count_elements(tensor.sizes) == 0;
  bool fits = tensor.strides.size() == tensor.sizes.size() && tensor.offset >= 0;
  int64_t last = tensor.offset;
  for (size_t axis = 0; fits && axis < tensor.sizes.size(); ++axis) {
    int64_t span = 0;
    fits = tensor.strides[axis] >= 0 && tensor.strides[axis] <= limits::kElements &&
           !__builtin_mul_overflow(tensor.sizes[axis] - 1, tensor.strides[axis], &span) &&
           !__builtin_add_overflow(last, span, &last);
  }
  if (!fits || (!empty && last >= available)) {
    throw InputError("damaged: it reaches outside its storage of {} elements", available);
  }
}

/// A view of the storage, which is first replaced by a copy if it lies at an odd address.
at::Tensor view_tensor(const StoredTensor& tensor, Storage& storage) {
  check_bounds(tensor, storage);
  auto& data = storage.data;
  const auto width = element_bytes(tensor.type);
  if (reinterpret_cast<uintptr_t>(data.bytes.data()) % width != 0) {
    const auto copy = std::make_shared<c10::DataPtr>(c10::GetCPUAllocator()->allocate(data.bytes.size()));
    auto* start = static_cast<char*>(copy->get());
    data = {{start, data.bytes.copy(start, data.bytes.size())}, copy};
  }
  const auto offset = count_elements(tensor.sizes) == 0 ? 0 : tensor.offset * width;
  return at::from_blob(
      const_cast<char*>(data.bytes.data()) + offset, tensor.sizes, tensor.strides,
      [owner = data.owner](void*) {}, at::TensorOptions(tensor.type));
}

void check_crcs(const std::map<std::string, Storage>& storages) {
  std::vector<const std::pair<const std::string, Storage>*> all;
  all.reserve(storages.size());
  for (const auto& entry : storages) all.push_back(&entry);
  for_each_index(std::ssize(all), [&](int64_t index) {
    const auto& [name, storage] = *all[index];
    if (!storage.is_intact()) throw InputError("damaged: storage {} fails its CRC check", printable(name));
  });
}

}  // namespace

StateDict read_checkpoint(const std::filesystem::path& path, const CheckpointPart& part) {
  return naming(path, [&] {
    const auto index = index_checkpoint(path);
    std::map<std::string, Storage> storages;
    StateDict state;
    for (const auto& entry : strip_prefix(choose_dict(index.state_dicts, part.key), part.prefix)) {
      state[entry.first] = naming("tensor " + printable(part.prefix + entry.first), [&] {
        const auto& tensor = entry.second;
        if (tensor.type == c10::ScalarType::Undefined) throw InputError("not a dense tensor of a known type");
        if (!storages.contains(tensor.storage)) storages[tensor.storage] = index.storage(tensor.storage);
        return view_tensor(tensor, storages[tensor.storage]);
      });
    }
    check_crcs(storages);
    return state;
  });
}

}  // namespace ballast
