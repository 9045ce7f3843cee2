#include "formats/torch_objects.h"

#include <algorithm>

#include "formats/element_type.h"
#include "formats/limits.h"

namespace ballast {
namespace {

using Kind = PickleValue::Kind;

/// The function that would rebuild `value` as a tensor, or nothing if it is no tensor.
std::string_view rebuilder_of(const PickleValue& value) {
  if (value.kind != Kind::kCall) return {};
  const auto name = value.name_in("torch._utils");
  return name.starts_with("_rebuild_") ? name : value.name_in("torch._tensor");
}

std::vector<int64_t> integers(const PickleValue& tuple) {
  if (tuple.kind != Kind::kSequence || tuple.items.size() > limits::kDimensions) {
    throw InputError("damaged: a tensor's shape is no tuple of at most {} sizes", limits::kDimensions);
  }
  std::vector<int64_t> result;
  result.reserve(tuple.items.size());
  for (const auto* item : tuple.items) result.push_back(item->as_integer());
  return result;
}

StoredTensor describe_tensor(std::string_view rebuilder, const PickleValue& arguments, int depth = 0) {
  if (depth > limits::kNesting) return {};
  if (rebuilder.starts_with("_rebuild_parameter")) {
    const auto& data = arguments.item(0);
    return describe_tensor(rebuilder_of(data), data.item(1), depth + 1);
  }
  if (rebuilder.starts_with("_rebuild_from_type")) {  // A tensor with Python attributes.
    return describe_tensor(arguments.item(0).name_in("torch._utils"), arguments.item(2), depth + 1);
  }
  const bool names_dtype = rebuilder == "_rebuild_tensor_v3";
  if (rebuilder != "_rebuild_tensor" && rebuilder != "_rebuild_tensor_v2" && !names_dtype) return {};
  // A last argument with entries marks a view whose values are the negated or conjugated stored ones.
  const size_t flags = names_dtype ? 7 : 6;
  if (arguments.items.size() > flags && !arguments.item(flags).entries.empty()) return {};

  const StorageId storage(arguments.item(0));
  StoredTensor tensor{storage.type, storage.name, 0, integers(arguments.item(2)),
                      integers(arguments.item(3))};
  if (names_dtype) tensor.type = element_type(&ElementType::torch, arguments.item(6).name_in("torch"));
  if (__builtin_add_overflow(storage.view_offset, arguments.item(1).as_integer(), &tensor.offset)) {
    throw InputError("damaged: a tensor's offset is out of range");
  }
  return tensor;
}

class Search {
 public:
  /// Adds the state dicts at and below `value`.
  void visit(const PickleValue& value, const std::string& path) {
    if (std::ranges::find(ancestors_, &value) != ancestors_.end()) return;
    if (ancestors_.size() >= limits::kNesting) {
      throw InputError("its contents are nested more than {} deep", limits::kNesting);
    }
    const auto children = children_of(value);
    if (std::ranges::any_of(children, [](const auto& child) { return child.first == "param_groups"; }))
      return;

    const auto found_before = found.size();
    StoredDict tensors;
    ancestors_.push_back(&value);
    for (const auto& [name, child] : children) {
      if (const auto rebuilder = rebuilder_of(*child); rebuilder.empty()) {
        spend(path.size());
        visit(*child, path.empty() ? name : fmt::format("{}.{}", path, name));
      } else if (value.kind != Kind::kSequence) {
        tensors[name] = describe_tensor(rebuilder, child->item(1));
        spend(tensors[name].storage.size());
      }
    }
    ancestors_.pop_back();

    // Beside nested state dicts, tensors with plain names are a wrapper's extras: a step, a random state.
    const auto is_dotted = [](const auto& tensor) { return tensor.first.find('.') != std::string::npos; };
    const bool is_wrapper = found.size() > found_before && std::ranges::none_of(tensors, is_dotted);
    if (!tensors.empty() && !is_wrapper) found[path] = std::move(tensors);
  }

  std::map<std::string, StoredDict> found;

 private:
  using Children = std::vector<std::pair<std::string, const PickleValue*>>;

  /// A dict's values by key, or a list's by position.
  Children children_of(const PickleValue& value) {
    Children children;
    const auto add = [&](const PickleValue& key, const PickleValue& child) {
      spend(key.text.size());
      if (key.kind == Kind::kText) children.emplace_back(key.text, &child);
      if (key.kind == Kind::kInteger) children.emplace_back(std::to_string(key.integer), &child);
    };
    for (const auto& [key, child] : value.entries) add(*key, *child);
    if (value.kind == Kind::kSequence) {
      for (int64_t i = 0; i < std::ssize(value.items); ++i) add({Kind::kInteger, i}, value.item(i));
    }
    // Python 2 passes an OrderedDict its entries as a list of pairs.
    if (value.kind == Kind::kCall && value.name_in("collections") == "OrderedDict" &&
        !value.item(1).items.empty()) {
      for (const auto* pair : value.item(1).item(0).items) add(pair->item(0), pair->item(1));
    }
    return children;
  }

  /// Shared values let a small pickle stand for a vast tree, so the search has a budget.
  void spend(size_t name_bytes) {
    steps_ += 1 + name_bytes / 64;
    if (steps_ > limits::kPickleValues) {
      throw InputError("its contents unfold to over the limit of {} values", limits::kPickleValues);
    }
  }

  std::vector<const PickleValue*> ancestors_;
  size_t steps_ = 0;
};

}  // namespace

StorageId::StorageId(const PickleValue& persistent) {
  const auto& id = persistent.item(0);  // ("storage", class, name, device, element count[, view])
  const bool untyped = id.item(1).name_in("torch.storage") == "UntypedStorage";
  type = untyped ? c10::kByte : element_type(&ElementType::torch, id.item(1).name_in("torch"));
  name = id.item(2).as_text();
  if (id.items.size() > 5 && id.item(5).kind == Kind::kSequence)
    view_offset = id.item(5).item(1).as_integer();
}

std::map<std::string, StoredDict> find_state_dicts(const PickleValue& root) {
  if (!root.name_in("torch._utils").empty()) throw InputError("it holds a single tensor, not a state dict");
  Search search;
  search.visit(root, "");
  if (search.found.empty() && root.kind == Kind::kCall && root.name_in("collections").empty() &&
      root.item(0).kind == Kind::kGlobal) {
    throw InputError("it holds a pickled {} object, not a state dict; save the model's state_dict() instead",
                     printable(root.item(0).item(1).text));
  }
  return std::move(search.found);
}

}  // namespace ballast
