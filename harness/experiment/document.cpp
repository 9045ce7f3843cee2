#include "harness/experiment/document.h"

#include <fmt/ranges.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <sstream>

#include "formats/error.h"
#include "formats/input_file.h"
#include "harness/common/spelling.h"
#include "harness/experiment/catalog.h"

namespace ballast {
namespace {

namespace fs = std::filesystem;

// Aliases can nest without end, or multiply a small file into a huge one.
constexpr int kDeepest = 16;
constexpr int kMostValues = 1'000'000;
constexpr int64_t kLargestFile = 8 << 20;
constexpr size_t kLongestName = 400;

/// What an editor or a paste has left at or just before `line` (from 0), where a person cannot see it.
std::string likely_cause(const std::string& text, int line) {
  std::istringstream lines(text);
  std::string before, here;
  for (int number = 0; number <= line; ++number) {
    before = std::exchange(here, "");
    std::getline(lines, here);
  }
  for (const auto& [mark, advice] : {std::pair{"\t", "indent with spaces, not tabs"},
                                     {"\xC2\xA0", "replace the no-break space with a plain one"},
                                     {"```", "remove the Markdown fence"}}) {
    if ((before + here).find(mark) != std::string::npos) return fmt::format(" ({})", advice);
  }
  return std::ranges::count(here, '\r') > 1 ? " (save it with LF or CRLF line ends)" : "";
}

/// A network is named or scripted, so either key takes the place of the other.
std::string rival_of(const std::string& key) {
  const std::string section = key.substr(0, key.rfind('.') + 1),
                    named = section == "extractor." ? "name" : "preset";
  return key == section + named ? section + "script" : key == section + "script" ? section + named : "";
}

SettingMap laid_over(const SettingMap& upper, SettingMap lower) {
  for (const auto& [key, setting] : upper) lower.erase(rival_of(key));
  for (const auto& [key, setting] : upper) lower[key] = setting;
  return lower;
}

/// Turns nested YAML into dotted keys.
class Flattener {
 public:
  Flattener(std::string source, fs::path folder, bool has_lines)
      : source_(std::move(source)), folder_(std::move(folder)), has_lines_(has_lines) {}

  [[nodiscard]] std::string origin(const YAML::Mark& mark) const {
    return has_lines_ ? fmt::format("{}:{}", source_, mark.line + 1) : source_;
  }

  YAML::Node parse(const std::string& text) const {
    try {
      const auto documents = YAML::LoadAll(text);
      const auto filled =
          std::ranges::count_if(documents, [](const auto& document) { return !document.IsNull(); });
      if (filled > 1)
        throw InputError("{}: a second YAML document begins here; keep one", origin(documents[1].Mark()));
      return filled == 0
                 ? YAML::Node()
                 : *std::ranges::find_if(documents, [](const auto& document) { return !document.IsNull(); });
    } catch (const YAML::Exception& error) {
      throw InputError("{}: not valid YAML: {}{}", origin(error.mark), printable(error.msg),
                       likely_cause(text, error.mark.line));
    }
  }

  /// A mapping's (key, value) pairs, with merge keys resolved.
  std::vector<std::pair<YAML::Node, YAML::Node>> entries(const YAML::Node& map, int depth) {
    if (!map.IsMap() && !map.IsNull())
      throw InputError("{}: expected 'key: value' settings here", origin(map.Mark()));
    if (depth > kDeepest) throw InputError("{}: nested more than {} deep", origin(map.Mark()), kDeepest);
    std::vector<std::pair<YAML::Node, YAML::Node>> result;
    std::vector<YAML::Node> merged;
    std::set<std::string> seen;
    for (const auto& entry : map) {
      spend(1, entry.first);
      if (!entry.first.IsScalar())
        throw InputError("{}: a key must be a name; put it in quotes", origin(entry.first.Mark()));
      if (entry.first.Scalar() == "<<") {
        merged.push_back(entry.second);
      } else if (seen.insert(entry.first.Scalar()).second) {
        result.emplace_back(entry.first, entry.second);
      } else {
        throw InputError("{}: the key '{}' appears twice; keep one", origin(entry.first.Mark()),
                         printable(entry.first.Scalar()));
      }
    }
    for (const auto& sources : merged) {
      for (const auto& source : sources.IsSequence() ? std::vector<YAML::Node>(sources.begin(), sources.end())
                                                     : std::vector{sources}) {
        for (const auto& entry : entries(source, depth + 1)) {
          if (seen.insert(entry.first.Scalar()).second) result.push_back(entry);
        }
      }
    }
    return result;
  }

  void add(SettingMap& map, std::string key, const YAML::Node& value, const YAML::Mark& mark, int depth) {
    if (value.IsMap()) return add_all(map, key + ".", value, depth + 1);
    const bool further_guide = key.starts_with("guides.") && std::ranges::count(key, '.') == 1;
    if (key == "denoiser" || key == "guide" || key == "decoder" || key == "judge" || further_guide)
      key += ".preset";
    if (key == "rule") key += ".script";
    if (key == "extractor") key += ".name";
    Setting setting{.is_list = value.IsSequence(), .origin = origin(mark), .folder = folder_};
    if (value.IsScalar()) setting.values.push_back(value.Scalar());
    spend(static_cast<int>(value.size()), value);
    for (const auto& item : value) {
      if (!item.IsScalar())
        throw InputError("{}: the list of {} may hold plain values only", setting.origin, printable(key));
      setting.values.push_back(item.Scalar());
    }
    if (has_lines_ && map.contains(key))
      throw InputError("{}: {} is set twice; keep one", setting.origin, printable(key));
    if (!has_lines_) map.erase(rival_of(key));
    map[key] = setting;
  }

  void add_all(SettingMap& map, const std::string& prefix, const YAML::Node& node, int depth) {
    for (const auto& [key, value] : entries(node, depth))
      add(map, prefix + key.Scalar(), value, key.Mark(), depth);
  }

 private:
  void spend(int values, const YAML::Node& at) {
    spent_ += values;
    if (spent_ > kMostValues) throw InputError("{}: more than {} values", origin(at.Mark()), kMostValues);
  }

  std::string source_;
  fs::path folder_;
  bool has_lines_;
  int spent_ = 0;
};

Document::Row& add_row(Document& document, const std::string& name, const std::string& origin) {
  if (name.empty() || name.size() > kLongestName ||
      std::ranges::any_of(name, [](unsigned char letter) { return letter < ' '; })) {
    throw InputError("{}: a row's name takes 1 to {} bytes on one line", origin, kLongestName);
  }
  if (document.rows.size() == kMostRows) throw InputError("{}: more than {} rows", origin, kMostRows);
  return document.rows.emplace_back(name);
}

fs::path find_experiment(const std::string& name, const fs::path& folder) {
  const fs::path bundled = bundled_folder(),
                 file = folder.empty() ? fs::path(name) : resolve_path(name, folder);
  for (const auto& path : {file, bundled / (name + ".yaml"), bundled / name / "experiment.yaml"}) {
    if (fs::is_regular_file(path)) return path;
  }
  const auto names = bundled_experiments();
  throw InputError(
      "there is no file '{}' and no bundled experiment of that name; did you mean {}? The bundled ones are "
      "{}",
      file.string(), nearest(name, names), fmt::join(names, ", "));
}

Document read_extended(const fs::path& path, int depth) {
  Document document = read_document(path);
  const auto base_name = Settings(document.shared).text("extends");
  if (!base_name) return document;
  const Setting extends = document.shared.extract("extends").mapped();
  if (depth == kDeepest)
    throw InputError("{}: the experiments extend each other in a circle", extends.origin);
  Document base = read_extended(
      naming(extends.origin, [&] { return find_experiment(*base_name, extends.folder); }), depth + 1);
  document.shared = laid_over(document.shared, base.shared);
  if (document.rows.empty()) document.rows = std::move(base.rows);
  return document;
}

}  // namespace

SettingMap Document::settings_of(const Row& row) const { return laid_over(row.settings, shared); }

void Document::apply_override(const std::string& assignment) {
  // A row's name, such as k=1, may hold the sign too.
  size_t name_end = 0;
  for (const Row& row : rows) {
    if (assignment.starts_with("methods." + row.name + "."))
      name_end = std::max(name_end, ("methods." + row.name).size());
  }
  const size_t equals = assignment.find('=', name_end);
  if (equals == std::string::npos || equals == 0)
    throw InputError("'{}' is no override; write key=value", printable(assignment));
  std::string key = assignment.substr(0, equals);
  const std::string text = assignment.substr(equals + 1);
  Flattener flattener(fmt::format("override '{}'", printable(assignment)), fs::current_path(), false);
  // Anything but a list or a mapping stays as it was typed, so that a path may hold ':' or '#'.
  const YAML::Node value = text.empty() || text.starts_with('[') || text.starts_with('{')
                               ? flattener.parse(text)
                               : YAML::Node(text);
  if (!key.starts_with("methods.")) return flattener.add(shared, key, value, {}, 0);

  // A row's name may hold dots: the longest that exists wins, and a new one ends before a dot and a letter.
  key = key.substr(std::string_view("methods.").size()) + ".";
  Row* row = nullptr;
  for (Row& candidate : rows) {
    if (key.starts_with(candidate.name + ".") && (!row || candidate.name.size() > row->name.size()) &&
        std::isdigit(static_cast<unsigned char>(key[candidate.name.size() + 1])) == 0) {
      row = &candidate;
    }
  }
  size_t end = key.find('.');
  while (std::isdigit(static_cast<unsigned char>(key[end + 1])) != 0) end = key.find('.', end + 1);
  if (!row) row = &add_row(*this, key.substr(0, end), flattener.origin({}));
  key = key.substr(row->name.size() + 1);
  if (key.empty() && row->name.find('/') != std::string::npos && value.IsScalar())
    throw InputError("{}: a swept row is changed by its entry's own name, before the '/'",
                     flattener.origin({}));
  if (key.empty()) return flattener.add_all(row->settings, "", value, 0);
  flattener.add(row->settings, key.substr(0, key.size() - 1), value, {}, 0);
}

Document read_document(const fs::path& path) {
  const std::string text = naming(path, [&] {
    const auto file = open_file(path);
    if (file->size() > kLargestFile)
      throw InputError("larger than {} bytes, so it is no settings file", kLargestFile);
    return file->all();
  });
  Flattener flattener(path.string(), fs::absolute(path).parent_path(), true);
  Document document{path};
  for (const auto& [key, value] : flattener.entries(flattener.parse(text), 0)) {
    // Keys such as x-common only hold anchors.
    if (key.Scalar().starts_with("x-")) continue;
    if (key.Scalar() != "methods") {
      flattener.add(document.shared, key.Scalar(), value, key.Mark(), 0);
      continue;
    }
    for (const auto& [name, settings] : flattener.entries(value, 1)) {
      flattener.add_all(add_row(document, name.Scalar(), flattener.origin(name.Mark())).settings, "",
                        settings, 2);
    }
  }
  return document;
}

Document read_experiment_document(const std::string& name) {
  return read_extended(find_experiment(name, {}), 0);
}

std::string to_yaml(const Document& document) {
  YAML::Emitter out;
  const auto emit = [&](const SettingMap& settings) {
    for (const auto& [key, setting] : settings) {
      out << YAML::Key << key << YAML::Value;
      if (setting.is_list) {
        out << YAML::Flow << setting.values;
      } else {
        out << setting.values.at(0);
      }
    }
  };
  out << YAML::BeginMap;
  emit(document.shared);
  out << YAML::Key << "methods" << YAML::Value << YAML::BeginMap;
  for (const auto& row : document.rows) {
    out << YAML::Key << row.name << YAML::Value << YAML::BeginMap;
    emit(row.settings);
    out << YAML::EndMap;
  }
  out << YAML::EndMap << YAML::EndMap;
  return std::string(out.c_str()) + "\n";
}

std::vector<std::string> bundled_experiments() {
  std::set<std::string> names;
  for (const auto& entry : fs::recursive_directory_iterator(bundled_folder())) {
    if (entry.path().extension() != ".yaml") continue;
    auto name = entry.path().lexically_relative(bundled_folder()).replace_extension();
    names.insert(name.filename() == "experiment" ? name.parent_path() : name);
  }
  return {names.begin(), names.end()};
}

}  // namespace ballast
