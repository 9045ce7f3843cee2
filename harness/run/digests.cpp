#include "harness/run/digests.h"

#include <sys/stat.h>

#include <ctime>
#include <fstream>

#include "cluster/stop.h"
#include "formats/atomic_file.h"
#include "formats/digest.h"
#include "formats/error.h"
#include "harness/common/json.h"
#include "harness/experiment/catalog.h"

namespace ballast {
namespace {

struct stat status_of(const std::filesystem::path& path) {
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0)
    throw InputError("{}: {}", path.string(), std::generic_category().message(errno));
  return status;
}

}  // namespace

std::string file_stamp(const std::filesystem::path& path) {
  const auto status = status_of(path);
  return fmt::format("{} {}.{}", status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

std::string cached_digest(const std::filesystem::path& path) {
  carry_on();
  // The change time catches a copy that kept the size and the time of writing.
  const auto status = status_of(path);
  const auto note =
      cache_folder() / "digests" /
      sha256(fmt::format("{} {} {} {}.{}", std::filesystem::canonical(path).string(), file_stamp(path),
                         status.st_ino, status.st_ctim.tv_sec, status.st_ctim.tv_nsec));
  std::string digest;
  std::ifstream(note.string()) >> digest;
  if (digest.size() == 64) return digest;
  // A file that has only just changed could change again within one tick of a coarse clock.
  const bool settled = std::time(nullptr) > status.st_ctim.tv_sec + 1;
  digest = sha256_of_file(path);
  try {
    if (settled) write_file(note, digest);
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
    // A compute node may not write to the home folder.
  }
  return digest;
}

std::filesystem::path activations_cache(const std::string& digest, const std::string& extractor) {
  return cache_folder() / "activations" / short_hash(Json::array({digest, extractor}));
}

}  // namespace ballast
