#pragma once

#include <cstdint>
#include <deque>
#include <string_view>
#include <utility>
#include <vector>

#include "formats/byte_cursor.h"

namespace ballast {

/// A Python object as inert data: a call is recorded, never made.
struct PickleValue {
  enum class Kind {
    kOther,  ///< None, floats, sets and integers beyond 64 bits.
    kInteger,
    kText,
    kSequence,    ///< A list or tuple of `items`.
    kDict,        ///< `entries`.
    kGlobal,      ///< `items` are the texts of a module and of a name in it.
    kCall,        ///< `items` are the callable and its arguments. Subclasses of dict get `entries` too.
    kPersistent,  ///< `items` holds the id of something that is stored outside the pickle.
  };

  Kind kind = Kind::kOther;
  int64_t integer = 0;
  std::string_view text;
  std::vector<const PickleValue*> items;
  std::vector<std::pair<const PickleValue*, const PickleValue*>> entries;

  /// These take the value for what the caller expects; anything else is an InputError.
  [[nodiscard]] const PickleValue& item(size_t index) const;
  [[nodiscard]] int64_t as_integer() const;
  [[nodiscard]] std::string_view as_text() const;

  /// The name of a global, or of the global that a call calls, if it is in `module`; otherwise empty.
  [[nodiscard]] std::string_view name_in(std::string_view module) const;
};

/// One pickle of protocol 2 to 5. Its values may form cycles, and its texts point into the input.
class Pickle {
 public:
  /// Leaves `input` just behind the pickle.
  explicit Pickle(ByteCursor& input);
  Pickle(const Pickle&) = delete;
  Pickle& operator=(const Pickle&) = delete;

  [[nodiscard]] const PickleValue& root() const { return *root_; }
  [[nodiscard]] const std::deque<PickleValue>& values() const { return values_; }

 private:
  std::deque<PickleValue> values_;
  const PickleValue* root_;
};

}  // namespace ballast
