#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace ballast {

/// A value as it was typed, and where.
struct Setting {
  std::vector<std::string> values;
  bool is_list = false;
  std::string origin;            ///< "sweep.yaml:14", or the override.
  std::filesystem::path folder;  ///< What a relative path starts from.
};

/// Settings by dotted key.
using SettingMap = std::map<std::string, Setting>;

/// Reads typed values, and remembers the keys that it was asked for. A bad value is an `InputError` that says
/// where it was typed. An absent key leaves the variable as it is.
class Settings {
 public:
  explicit Settings(SettingMap map) : map_(std::move(map)) {}

  std::optional<std::string> text(const std::string& key);
  std::optional<std::vector<std::string>> list(const std::string& key);
  std::optional<std::filesystem::path> path(const std::string& key);

  /// Whether `key` is one of `words`, which stand for its default.
  bool says(const std::string& key, const std::set<std::string>& words) {
    return words.contains(text(key).value_or(""));
  }

  void read(const std::string& key, std::string& value) { value = text(key).value_or(value); }
  void read(const std::string& key, bool& value);
  /// For int, int64_t, uint64_t and double. Both bounds are allowed.
  template <class Number>
  void read(const std::string& key, Number& value, std::type_identity_t<Number> least,
            std::type_identity_t<Number> most);
  template <class Number>
  void read(const std::string& key, std::vector<Number>& values, std::type_identity_t<Number> least,
            std::type_identity_t<Number> most);

  template <class Value>
  void choose(const std::string& key, Value& value,
              const std::vector<std::pair<std::string, std::type_identity_t<Value>>>& choices) {
    std::vector<std::string> names;
    names.reserve(choices.size());
    for (const auto& choice : choices) names.push_back(choice.first);
    if (const auto index = choose_among(key, names)) value = choices[*index].second;
  }

  /// The next parts of the keys below `section`, each once.
  [[nodiscard]] std::set<std::string> children(const std::string& section) const;
  /// All of the settings, with every path that has been read made absolute.
  [[nodiscard]] SettingMap resolved() const;

  /// Whether `key` or a key below it is set.
  [[nodiscard]] bool has(const std::string& key) const { return first_under(key) != nullptr; }
  /// Where the first of `keys` that is set was typed.
  [[nodiscard]] std::string origin(const std::vector<std::string>& keys) const;
  [[noreturn]] void refuse(const std::string& key, const std::string& advice) const;
  /// The keys that have been asked for.
  [[nodiscard]] const std::set<std::string>& known() const { return known_; }
  /// Refuses any key that nobody has asked for.
  void refuse_unknown_keys() const;

 private:
  const Setting* find(const std::string& key);
  [[nodiscard]] const Setting* first_under(const std::string& key) const;
  std::optional<size_t> choose_among(const std::string& key, const std::vector<std::string>& names);

  SettingMap map_;
  std::set<std::string> known_, paths_;
};

/// Expands a leading ~, and starts a relative path from `folder`.
std::filesystem::path resolve_path(const std::string& typed, const std::filesystem::path& folder);

}  // namespace ballast
