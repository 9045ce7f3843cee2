#include "formats/image_list.h"

#include <algorithm>
#include <unordered_set>

#include "formats/limits.h"
#include "formats/listing.h"

namespace ballast {
namespace {

namespace fs = std::filesystem;

bool is_hidden(const fs::path& part) {
  return part == "__MACOSX" || (part.native().starts_with('.') && part != "." && part != "..");
}

/// Why a file of this name is skipped; empty for an image.
std::string reason_to_skip(const fs::path& name) {
  if (std::ranges::any_of(name, is_hidden)) return "hidden";
  auto extension = name.extension().string();
  for (auto& letter : extension) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  if (extension == ".png" || extension == ".jpg" || extension == ".jpeg") return "";
  return extension.empty() ? "without extension" : extension;
}

class FolderWalk {
 public:
  explicit FolderWalk(const fs::path& root) {
    // A link to a folder above the root is a loop too, and would bring in the root's neighbours.
    const auto real_root = fs::canonical(root);
    for (auto above = real_root; seen_.insert(above).second;) above = above.parent_path();
    visit(real_root, "", 0);
  }

  ImageList list;

 private:
  /// `folder` has no links in its path; `name` is how it was reached from the root.
  void visit(const fs::path& folder, const fs::path& name, int depth) {
    if (depth > limits::kNesting) throw InputError("folders are nested more than {} deep", limits::kNesting);
    // Sorted, so that the name that a file goes by does not depend on the file system.
    std::vector<fs::directory_entry> entries(fs::directory_iterator(folder), {});
    std::ranges::sort(entries, {},
                      [](const auto& entry) -> const std::string& { return entry.path().native(); });
    for (const auto& entry : entries) {
      const auto skipped = take(entry, name / entry.path().filename(), depth);
      if (!skipped.empty()) ++list.skipped[skipped];
    }
  }

  /// Lists or enters `entry`, or says why not.
  std::string take(const fs::directory_entry& entry, const fs::path& name, int depth) {
    if (is_hidden(name.filename())) return "hidden";
    std::error_code broken;
    const auto real = entry.is_symlink() ? fs::canonical(entry, broken) : entry.path();
    if (broken) return "broken link";
    const bool is_folder = entry.is_directory();
    if (auto reason = reason_to_skip(name.filename()); !is_folder && !reason.empty()) return reason;
    if (!is_folder && !entry.is_regular_file()) return "special file";
    if (!seen_.insert(real).second) return "reached again by a link";
    if (is_folder) {
      visit(real, name, depth + 1);
    } else {
      list.names.push_back(name);
    }
    return "";
  }

  std::unordered_set<std::string> seen_;
};

}  // namespace

std::string ImageList::describe_skipped() const {
  int64_t total = 0;
  std::vector<std::string> kinds;
  for (const auto& [kind, count] : skipped) {
    total += count;
    kinds.push_back(fmt::format("{} {}", count, kind));
  }
  if (total == 0) return "skipped nothing";
  return fmt::format("skipped {} {}: {}", total, total == 1 ? "entry" : "entries", listing(kinds));
}

ImageList list_images(const fs::path& folder) {
  try {
    auto list = std::move(FolderWalk(folder).list);
    std::ranges::sort(list.names);
    return list;
  } catch (const fs::filesystem_error& error) {
    throw InputError("cannot read {}: {}", error.path1().string(), error.code().message());
  }
}

ImageList list_images(const ZipArchive& archive) {
  ImageList list;
  for (const auto& [name, member] : archive.members()) {
    if (const auto reason = reason_to_skip(name); reason.empty()) {
      list.names.push_back(name);
    } else {
      ++list.skipped[reason];
    }
  }
  return list;
}

}  // namespace ballast
