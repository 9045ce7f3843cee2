#include "harness/experiment/axes.h"

#include <algorithm>
#include <set>

#include "formats/error.h"
#include "formats/input_file.h"
#include "harness/experiment/document.h"

namespace ballast {
namespace {

using Group = std::vector<std::string>;

bool takes_a_list(const std::string& key) {
  static const std::set<std::string> kLists{"multipliers", "attention", "betas",  "widths", "mean",
                                            "std",         "window",    "scales", "metrics"};
  return !key.starts_with("rule.") && kLists.contains(key.substr(key.rfind('.') + 1));
}

bool is_axis(const SettingMap& settings, const std::string& key) {
  return settings.contains(key) && settings.at(key).is_list && !takes_a_list(key);
}

/// Takes `paired`, or each list below it, out of the settings.
std::vector<Group> take_pairings(SettingMap& settings) {
  std::vector<Group> groups;
  std::set<std::string> taken;
  for (const auto& [name, pairing] : SettingMap(settings)) {
    if (name != "paired" && !name.starts_with("paired.")) continue;
    settings.erase(name);
    Group group;
    for (const auto& typed : pairing.values) {
      const auto spellings = {typed, typed + ".preset", typed + ".script", typed + ".name"};
      const auto* key =
          std::ranges::find_if(spellings, [&](const auto& one) { return settings.contains(one); });
      if (key == spellings.end())
        throw InputError("{}: '{}' is paired, but it is not set", pairing.origin, printable(typed));
      if (!taken.insert(*key).second)
        throw InputError("{}: '{}' is paired twice", pairing.origin, printable(typed));
      // A row or an override may have fixed it.
      if (is_axis(settings, *key)) group.push_back(*key);
    }
    for (const auto& key : group) {
      const size_t own = settings.at(key).values.size(), first = settings.at(group[0]).values.size();
      if (own != first)
        throw InputError("{}: {} has {} values, but {}, its pair, has {}", settings.at(key).origin, key, own,
                         group[0], first);
    }
    if (!group.empty()) groups.push_back(group);
  }
  for (const auto& [key, setting] : settings) {
    if (is_axis(settings, key) && !taken.contains(key)) groups.push_back({key});
  }
  return groups;
}

/// A path is shown by its last part, if that tells it from the others.
std::string label(const std::vector<std::string>& values, size_t position) {
  const auto last_part = [](const std::string& value) { return value.substr(value.rfind('/') + 1); };
  const std::string& value = values[position];
  const bool unique = std::ranges::all_of(
      values, [&](const auto& other) { return other == value || last_part(other) != last_part(value); });
  return unique ? last_part(value) : value;
}

}  // namespace

std::vector<SweptRow> expand_axes(const std::string& name, SettingMap settings, size_t room) {
  const auto groups = take_pairings(settings);
  size_t count = 1;
  SettingMap lists;
  for (const Group& group : groups) {
    const Setting& first = settings.at(group[0]);
    if (first.values.empty())
      throw InputError("{}: the list of {} is empty", first.origin, printable(group[0]));
    count *= first.values.size();
    if (count > room) throw InputError("{}: the lists make more than {} rows", first.origin, kMostRows);
    for (const auto& key : group) lists.insert(settings.extract(key));
  }

  std::vector<SweptRow> rows{{name, settings}};
  for (const Group& group : groups) {
    for (const SweptRow& before : std::exchange(rows, {})) {
      for (size_t position = 0; position < lists.at(group[0]).values.size(); ++position) {
        SweptRow& row = rows.emplace_back(before);
        for (const auto& key : group) {
          const Setting& list = lists.at(key);
          const std::string shown = key.ends_with(".preset") ? key.substr(0, key.rfind('.')) : key;
          row.settings[key] = {{list.values[position]}, false, list.origin, list.folder};
          row.axes[shown] = list.values[position];
          row.name += fmt::format("/{}={}", shown, label(list.values, position));
        }
      }
    }
  }
  return rows;
}

std::vector<std::string> substitute_inputs(SettingMap& settings) {
  std::vector<std::string> unset;
  for (auto& [key, setting] : settings) {
    if (setting.values.size() != 1 || !setting.values[0].starts_with('$')) continue;
    const auto input = settings.find("inputs." + setting.values[0].substr(1));
    if (input == settings.end()) continue;
    if (input->second.values.empty()) {
      unset.push_back(input->first);
    } else {
      setting = input->second;
    }
  }
  std::erase_if(settings, [](const auto& entry) { return entry.first.starts_with("inputs."); });
  return unset;
}

}  // namespace ballast
