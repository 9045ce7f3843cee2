#include "formats/pickle.h"

#include <cstring>
#include <unordered_map>

#include "formats/limits.h"

namespace ballast {
namespace {

using Kind = PickleValue::Kind;
using Items = std::vector<const PickleValue*>;

// clang-format off
enum Opcode : uint8_t {
  kProto = 0x80, kFrame = 0x95, kStop = '.', kMark = '(', kPop = '0', kPopMark = '1',
  kNone = 'N', kTrue = 0x88, kFalse = 0x89, kFloat = 'G', kIntegerLine = 'I',
  kInteger1 = 'K', kInteger2 = 'M', kInteger4 = 'J', kLong1 = 0x8a, kLong4 = 0x8b,
  kUnicode1 = 0x8c, kUnicode4 = 'X', kUnicode8 = 0x8d, kString1 = 'U', kString4 = 'T',
  kBytes1 = 'C', kBytes4 = 'B', kBytes8 = 0x8e, kByteArray8 = 0x96,
  kEmptyTuple = ')', kTuple = 't', kTuple1 = 0x85, kTuple2 = 0x86, kTuple3 = 0x87,
  kEmptyList = ']', kAppend = 'a', kAppends = 'e', kEmptyDict = '}', kSetItem = 's', kSetItems = 'u',
  kEmptySet = 0x8f, kAddItems = 0x90, kFrozenSet = 0x91,
  kPut1 = 'q', kPut4 = 'r', kMemoize = 0x94, kGet1 = 'h', kGet4 = 'j',
  kGlobal = 'c', kStackGlobal = 0x93, kReduce = 'R', kNewObject = 0x81, kNewObjectKeywords = 0x92,
  kOldObject = 'o', kBuild = 'b', kPersistentId = 'Q',
};
// clang-format on

InputError unexpected_value() {
  return InputError("damaged: its pickle does not have the expected structure");
}

/// Python's unpickling stack machine, without the part that imports and calls.
class Machine {
 public:
  Machine(ByteCursor& input, std::deque<PickleValue>& values) : input_(input), values_(values) {}

  const PickleValue* run() {
    for (uint8_t code = 0; (code = input_.number<uint8_t>()) != kStop;) {
      if (!run_scalar(code) && !run_container(code) && !run_object(code) && !run_bookkeeping(code)) {
        throw InputError("damaged: {:#04x} is no opcode of pickle protocols 2 to 5", code);
      }
      if (stack_.size() + marks_.size() + memo_.size() + values_.size() > limits::kPickleValues) {
        throw InputError("its pickle is over the limit of {} values", limits::kPickleValues);
      }
    }
    return &top();
  }

 private:
  // clang-format off
  bool run_scalar(uint8_t code) {
    switch (code) {
      case kNone: push(Kind::kOther); break;
      case kFloat: input_.take(8); push(Kind::kOther); break;
      case kIntegerLine: input_.line(); push(Kind::kOther); break;
      case kTrue: case kFalse: push_integer(code == kTrue ? 1 : 0); break;
      case kInteger1: push_integer(input_.number<uint8_t>()); break;
      case kInteger2: push_integer(input_.number<uint16_t>()); break;
      case kInteger4: push_integer(input_.number<int32_t>()); break;
      case kLong1: push_long(input_.counted<uint8_t>()); break;
      case kLong4: push_long(input_.counted<uint32_t>()); break;
      case kUnicode1: case kString1: case kBytes1: push_text(input_.counted<uint8_t>()); break;
      case kUnicode4: case kString4: case kBytes4: push_text(input_.counted<uint32_t>()); break;
      case kUnicode8: case kBytes8: case kByteArray8: push_text(input_.counted<uint64_t>()); break;
      default: return false;
    }
    return true;
  }

  bool run_container(uint8_t code) {
    switch (code) {
      case kEmptyTuple: case kEmptyList: push(Kind::kSequence); break;
      case kTuple: push(Kind::kSequence, pop_to_mark()); break;
      case kTuple1: case kTuple2: case kTuple3: push(Kind::kSequence, pop(code - kTuple1 + 1)); break;
      case kAppend: append(pop(1)); break;
      case kAppends: append(pop_to_mark()); break;
      case kEmptyDict: push(Kind::kDict); break;
      case kSetItem: set_entries(pop(2)); break;
      case kSetItems: set_entries(pop_to_mark()); break;
      case kEmptySet: push(Kind::kOther); break;
      case kAddItems: pop_to_mark(); break;
      case kFrozenSet: pop_to_mark(); push(Kind::kOther); break;
      default: return false;
    }
    return true;
  }

  bool run_object(uint8_t code) {
    switch (code) {
      case kGlobal: push_text(input_.line()); push_text(input_.line()); [[fallthrough]];
      case kStackGlobal: push(Kind::kGlobal, pop(2)); break;
      case kNewObjectKeywords: pop(1); [[fallthrough]];
      case kReduce: case kNewObject: push(Kind::kCall, pop(2)); break;
      case kOldObject: pop_to_mark(); push(Kind::kOther); break;
      case kBuild: pop(1); break;  // An object's attributes never hold what a state dict needs.
      case kPersistentId: push(Kind::kPersistent, pop(1)); break;
      default: return false;
    }
    return true;
  }

  bool run_bookkeeping(uint8_t code) {
    switch (code) {
      case kProto: input_.take(1); break;
      case kFrame: input_.take(8); break;
      case kMark: marks_.push_back(stack_.size()); break;
      case kPop: pop(1); break;
      case kPopMark: pop_to_mark(); break;
      case kPut1: remember(input_.number<uint8_t>()); break;
      case kPut4: remember(input_.number<uint32_t>()); break;
      case kMemoize: remember(memo_.size()); break;
      case kGet1: recall(input_.number<uint8_t>()); break;
      case kGet4: recall(input_.number<uint32_t>()); break;
      default: return false;
    }
    return true;
  }
  // clang-format on

  PickleValue& push(Kind kind, Items items = {}) {
    stack_.push_back(&values_.emplace_back(PickleValue{.kind = kind, .items = std::move(items)}));
    return values_.back();
  }

  void push_integer(int64_t integer) { push(Kind::kInteger).integer = integer; }
  void push_text(std::string_view text) { push(Kind::kText).text = text; }

  /// From little-endian two's complement of any length.
  void push_long(std::string_view bytes) {
    if (bytes.size() > sizeof(int64_t)) {
      push(Kind::kOther);
      return;
    }
    int64_t integer = !bytes.empty() && static_cast<int8_t>(bytes.back()) < 0 ? -1 : 0;
    std::memcpy(&integer, bytes.data(), bytes.size());
    push_integer(integer);
  }

  PickleValue& top() {
    if (stack_.empty()) throw unexpected_value();
    return *stack_.back();
  }

  Items pop(size_t count) {
    if (count > stack_.size()) throw unexpected_value();
    Items items(stack_.end() - static_cast<ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }

  Items pop_to_mark() {
    if (marks_.empty() || marks_.back() > stack_.size()) throw unexpected_value();
    const auto count = stack_.size() - marks_.back();
    marks_.pop_back();
    return pop(count);
  }

  void append(const Items& items) {
    // Any other target is a call that makes a deque or a subclass of list, and stays inert.
    if (auto& list = top(); list.kind == Kind::kSequence) {
      list.items.insert(list.items.end(), items.begin(), items.end());
    }
  }

  void set_entries(const Items& items) {
    if (items.size() % 2 != 0) throw unexpected_value();
    for (size_t i = 0; i < items.size(); i += 2) top().entries.emplace_back(items[i], items[i + 1]);
  }

  void remember(size_t slot) { memo_[slot] = &top(); }

  void recall(size_t slot) {
    const auto found = memo_.find(slot);
    if (found == memo_.end()) throw unexpected_value();
    stack_.push_back(found->second);
  }

  ByteCursor& input_;
  std::deque<PickleValue>& values_;
  std::vector<PickleValue*> stack_;
  std::vector<size_t> marks_;
  std::unordered_map<size_t, PickleValue*> memo_;
};

}  // namespace

const PickleValue& PickleValue::item(size_t index) const {
  if (index >= items.size()) throw unexpected_value();
  return *items[index];
}

int64_t PickleValue::as_integer() const {
  if (kind != Kind::kInteger) throw unexpected_value();
  return integer;
}

std::string_view PickleValue::as_text() const {
  if (kind != Kind::kText) throw unexpected_value();
  return text;
}

std::string_view PickleValue::name_in(std::string_view module) const {
  const auto& global = kind == Kind::kCall ? item(0) : *this;
  return global.kind == Kind::kGlobal && global.item(0).text == module ? global.item(1).text : "";
}

Pickle::Pickle(ByteCursor& input) : root_(Machine(input, values_).run()) {}

}  // namespace ballast
