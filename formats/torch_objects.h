#pragma once

#include "formats/checkpoint_index.h"
#include "formats/pickle.h"

namespace ballast {

/// What a persistent id of `torch.save` says of a storage.
struct StorageId {
  explicit StorageId(const PickleValue& persistent);

  c10::ScalarType type;
  std::string name;
  int64_t view_offset = 0;  ///< In very old files an id may stand for a part of the storage.
};

/// The state dicts within the object that `torch.save` was given, by dotted path. Optimisers are left out.
std::map<std::string, StoredDict> find_state_dicts(const PickleValue& root);

}  // namespace ballast
