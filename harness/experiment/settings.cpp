#include "harness/experiment/settings.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <sstream>

#include "formats/error.h"
#include "formats/input_file.h"
#include "harness/common/spelling.h"

namespace ballast {
namespace {

template <class Number>
std::optional<Number> parse_whole_text(std::string_view text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

/// Takes 50_000, +2 and 5e4 as well.
template <class Number>
std::optional<Number> parse_number(std::string text, Number least, Number most) {
  std::erase(text, '_');
  if (text.starts_with('+')) text.erase(0, 1);
  auto value = parse_whole_text<Number>(text);
  const auto real = parse_whole_text<double>(text);
  // Only the exponent form: 50.000 may mean fifty thousand.
  if (!value && real && text.find_first_of("eE") != std::string::npos && *real == std::trunc(*real) &&
      *real >= 0 && *real < 2e9) {
    value = static_cast<Number>(*real);
  }
  return value && *value >= least && *value <= most ? value : std::nullopt;
}

template <class Number>
std::string describe_range(Number least, Number most) {
  return fmt::format("{} from {} to {}", std::is_integral_v<Number> ? "whole number" : "number", least, most);
}

}  // namespace

const Setting* Settings::find(const std::string& key) {
  known_.insert(key);
  const auto found = map_.find(key);
  if (found == map_.end()) return nullptr;
  if (found->second.values.empty() && !found->second.is_list) {
    throw InputError("{}: {} has no value; give one or remove the key", found->second.origin, key);
  }
  return &found->second;
}

const Setting* Settings::first_under(const std::string& key) const {
  const auto found = std::ranges::find_if(
      map_, [&](const auto& entry) { return entry.first == key || entry.first.starts_with(key + "."); });
  return found == map_.end() ? nullptr : &found->second;
}

std::optional<std::string> Settings::text(const std::string& key) {
  const Setting* setting = find(key);
  if (setting && setting->is_list) refuse(key, "give one value, not a list");
  return setting ? std::optional(setting->values[0]) : std::nullopt;
}

std::optional<std::vector<std::string>> Settings::list(const std::string& key) {
  const Setting* setting = find(key);
  return setting ? std::optional(setting->values) : std::nullopt;
}

std::optional<std::filesystem::path> Settings::path(const std::string& key) {
  const auto typed = text(key);
  if (!typed) return std::nullopt;
  paths_.insert(key);
  return resolve_path(*typed, map_.at(key).folder);
}

std::set<std::string> Settings::children(const std::string& section) const {
  std::set<std::string> names;
  const size_t start = section.size() + 1;
  for (const auto& [key, setting] : map_) {
    if (key.starts_with(section + ".")) names.insert(key.substr(start, key.find('.', start) - start));
  }
  return names;
}

SettingMap Settings::resolved() const {
  SettingMap all = map_;
  for (const auto& key : paths_) all[key].values[0] = resolve_path(all[key].values[0], all[key].folder);
  return all;
}

void Settings::read(const std::string& key, bool& value) {
  choose(key, value,
         {{"true", true}, {"false", false}, {"yes", true}, {"no", false}, {"on", true}, {"off", false}});
}

template <class Number>
void Settings::read(const std::string& key, Number& value, std::type_identity_t<Number> least,
                    std::type_identity_t<Number> most) {
  const auto typed = text(key);
  if (!typed) return;
  const auto parsed = parse_number(*typed, least, most);
  if (!parsed) refuse(key, "give a " + describe_range(least, most));
  value = *parsed;
}

template <class Number>
void Settings::read(const std::string& key, std::vector<Number>& values, std::type_identity_t<Number> least,
                    std::type_identity_t<Number> most) {
  const auto typed = list(key);
  if (!typed) return;
  // ADM's own flags are written 1,2,4, without brackets.
  std::istringstream items(fmt::format("{}", fmt::join(*typed, ",")));
  values.clear();
  for (std::string item; std::getline(items >> std::ws, item, ',');) {
    const auto parsed = parse_number(item, least, most);
    if (!parsed) refuse(key, fmt::format("'{}' is not a {}", printable(item), describe_range(least, most)));
    values.push_back(*parsed);
  }
}

template void Settings::read<int>(const std::string&, int&, int, int);
template void Settings::read<int64_t>(const std::string&, int64_t&, int64_t, int64_t);
template void Settings::read<uint64_t>(const std::string&, uint64_t&, uint64_t, uint64_t);
template void Settings::read<double>(const std::string&, double&, double, double);
template void Settings::read<int64_t>(const std::string&, std::vector<int64_t>&, int64_t, int64_t);
template void Settings::read<double>(const std::string&, std::vector<double>&, double, double);

std::optional<size_t> Settings::choose_among(const std::string& key, const std::vector<std::string>& names) {
  const auto typed = text(key);
  if (!typed) return std::nullopt;
  const auto found = std::ranges::find(names, lower_case(*typed));
  if (found == names.end())
    refuse(key, fmt::format("did you mean {}? The choices are {}", nearest(*typed, names),
                            fmt::join(names, ", ")));
  return found - names.begin();
}

std::string Settings::origin(const std::vector<std::string>& keys) const {
  for (const auto& key : keys) {
    if (const Setting* setting = first_under(key)) return setting->origin;
  }
  return "the defaults";
}

void Settings::refuse(const std::string& key, const std::string& advice) const {
  const Setting& setting = map_.at(key);
  throw InputError("{}: {} is '{}'; {}", setting.origin, key,
                   printable(fmt::format("{}", fmt::join(setting.values, ", "))), advice);
}

void Settings::refuse_unknown_keys() const {
  for (const auto& [key, setting] : map_) {
    if (known_.contains(key)) continue;
    // A misspelt section is the mistake, not each key beneath it.
    const std::string section = key.substr(0, key.find('.')),
                      unknown = known_.contains(section) ? key : section;
    throw InputError("{}: unknown key '{}'; did you mean '{}'?", setting.origin, printable(unknown),
                     nearest(unknown, {known_.begin(), known_.end()}));
  }
}

std::filesystem::path resolve_path(const std::string& typed, const std::filesystem::path& folder) {
  const char* home = std::getenv("HOME");
  const bool from_home = home != nullptr && (typed == "~" || typed.starts_with("~/"));
  // Not normalised: after a symbolic link, ".." is not the folder that the text suggests.
  return std::filesystem::current_path() / folder / (from_home ? home + typed.substr(1) : typed);
}

}  // namespace ballast
