#pragma once

#include <string>
#include <vector>

namespace ballast {

/// Where a file's class is written: in its subfolder, or before the first underscore of its name, as for ADM.
/// `kAuto` is subfolders if the files lie in several folders, and otherwise prefixes.
enum class ClassRule { kAuto, kFolders, kPrefixes };

/// The class name of each of `files`, which are relative paths. Folders that hold all of them are passed
/// over. A file without a class is an `InputError`.
std::vector<std::string> classes_of_files(const std::vector<std::string>& files, ClassRule rule);

}  // namespace ballast
