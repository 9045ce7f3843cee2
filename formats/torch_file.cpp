// The two containers of `torch.save`: a zip archive, and before PyTorch 1.6 a row of pickles.

#include <zlib.h>

#include "formats/checkpoint_index.h"
#include "formats/element_type.h"
#include "formats/torch_objects.h"
#include "formats/zip_archive.h"

namespace ballast {
namespace {

template <class Map>
const auto& find_storage(const Map& storages, const std::string& name) {
  const auto found = storages.find(name);
  if (found == storages.end()) throw InputError("damaged: storage {} is missing", printable(name));
  return found->second;
}

/// The top folder of a zip checkpoint, with its slash.
std::string top_folder(const ZipArchive& archive) {
  for (const auto& [name, member] : archive.members()) {
    const auto folder = name.substr(0, name.find('/') + 1);
    if (name == folder + "data.pkl") return folder;
  }
  throw InputError("a zip archive without data.pkl, so not a checkpoint of torch.save");
}

/// Only the ids in the object's pickle say how wide each legacy storage's elements are.
std::map<std::string, c10::ScalarType> storage_types(const Pickle& object) {
  std::map<std::string, c10::ScalarType> types;
  for (const auto& value : object.values()) {
    // The class of a pickled module has a persistent id too.
    if (value.kind != PickleValue::Kind::kPersistent || value.item(0).item(0).text != "storage") continue;
    const StorageId id(value);
    if (id.type == c10::ScalarType::Undefined) throw InputError("it holds a storage of an unknown type");
    types.emplace(id.name, id.type);
  }
  return types;
}

}  // namespace

bool Storage::is_intact() const {
  return crc == 0 || crc32_z(0, reinterpret_cast<const Bytef*>(data.bytes.data()), data.bytes.size()) == crc;
}

bool is_legacy_torch(std::string_view head) {
  constexpr std::string_view kMagic = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
  // From protocol 4 on, a frame's header comes first.
  return head.starts_with('\x80') && head.substr(0, 32).find(kMagic) != std::string_view::npos;
}

CheckpointIndex index_legacy_torch(const SharedBytes& file) {
  ByteCursor input(file.bytes);
  const Pickle magic(input), version(input), system(input), object(input), names(input);
  const auto types = storage_types(object);

  std::map<std::string, Storage> storages;
  for (const auto* entry : names.root().items) {
    const std::string name(entry->as_text());
    const auto count = count_elements({input.number<int64_t>()});
    storages[name].data = {input.take(count * element_bytes(find_storage(types, name))), file.owner};
  }
  return {find_state_dicts(object.root()),
          [storages = std::move(storages)](const std::string& name) { return find_storage(storages, name); }};
}

CheckpointIndex index_zip_torch(const SharedBytes& file, const std::filesystem::path& path) {
  const auto archive = std::make_shared<ZipArchive>(path);
  const auto& members = archive->members();
  const auto folder = top_folder(*archive);
  if (members.contains(folder + "constants.pkl")) {
    throw InputError(
        "a TorchScript archive, not a state dict; save torch.jit.load(FILE).state_dict() instead");
  }

  const auto locate = [archive, file](const ZipArchive::Member& member) -> Storage {
    if (member.stored) {
      ByteCursor input(file.bytes);
      input.take(archive->offset_of(member));
      return {{input.take(member.size), file.owner}, member.crc};
    }
    const auto unpacked = std::make_shared<std::string>(archive->open(member)->head(member.size));
    return {{*unpacked, unpacked}};
  };
  if (const auto order = members.find(folder + "byteorder");
      order != members.end() && locate(order->second).data.bytes == "big") {
    throw InputError("written on a big-endian machine; load and save it again with PyTorch");
  }

  const auto pickle = locate(members.at(folder + "data.pkl"));
  if (!pickle.is_intact()) throw InputError("damaged: data.pkl fails its CRC check");
  ByteCursor input(pickle.data.bytes);
  return {find_state_dicts(Pickle(input).root()), [archive, folder, locate](const std::string& name) {
            return locate(find_storage(archive->members(), folder + "data/" + name));
          }};
}

}  // namespace ballast
