#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>

#include "formats/input_file.h"

struct zip;
struct zip_source;

namespace ballast {

/// Whether a file that starts with `head` is a zip archive, perhaps an empty one.
inline bool is_zip(std::string_view head) { return head.starts_with("PK\3\4") || head.starts_with("PK\5\6"); }

/// Reads a zip or zip64 archive of stored and deflated members. It and its streams serve one thread at a
/// time.
class ZipArchive {
 public:
  struct Member {
    uint64_t index;
    int64_t size;
    uint32_t crc;
    bool stored;
  };

  explicit ZipArchive(const std::filesystem::path& path);

  /// The files by name, without the folders.
  [[nodiscard]] const std::map<std::string, Member>& members() const { return members_; }

  /// The stream may outlive this object. Reading a member through from its start checks its CRC.
  [[nodiscard]] std::unique_ptr<ByteStream> open(const Member& member) const;

  /// Where in the file the bytes of a stored member lie.
  [[nodiscard]] int64_t offset_of(const Member& member) const;

 private:
  zip_source* source_;  // Owned by `archive_`.
  std::shared_ptr<zip> archive_;
  std::map<std::string, Member> members_;
};

}  // namespace ballast
