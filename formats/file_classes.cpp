#include "formats/file_classes.h"

#include <algorithm>

#include "formats/input_file.h"

namespace ballast {
namespace {

/// How many bytes name the folders that all the files lie in.
size_t shared_folders(const std::vector<std::string>& files) {
  const auto [first, last] = std::ranges::minmax(files);
  return std::string_view(first.begin(), std::ranges::mismatch(first, last).in1).rfind('/') + 1;
}

}  // namespace

std::vector<std::string> classes_of_files(const std::vector<std::string>& files, ClassRule rule) {
  if (files.empty()) return {};
  const size_t shared = shared_folders(files);
  const bool nested = std::ranges::any_of(
      files, [&](const auto& file) { return file.find('/', shared) != std::string::npos; });
  const bool by_folder = rule == ClassRule::kFolders || (rule == ClassRule::kAuto && nested);
  std::vector<std::string> classes;
  classes.reserve(files.size());
  for (const auto& file : files) {
    const size_t start = by_folder ? shared : file.rfind('/') + 1,
                 end = file.find(by_folder ? '/' : '_', start);
    if (end == std::string::npos) {
      throw InputError("{} has no class; give each class a subfolder, or name every file CLASS_NAME.png",
                       printable(file));
    }
    classes.push_back(file.substr(start, end - start));
  }
  return classes;
}

}  // namespace ballast
