#include "formats/zip_archive.h"

#include <zip.h>

#include <algorithm>

namespace ballast {
namespace {

class MemberStream final : public ByteStream {
 public:
  MemberStream(std::shared_ptr<zip> archive, const ZipArchive::Member& member)
      : archive_(std::move(archive)), member_(member) {}
  [[nodiscard]] int64_t size() const override { return member_.size; }

 private:
  void read_within(int64_t offset, int64_t count, char* destination) override {
    move_to(offset);
    read_on(count, destination);
    // libzip compares the CRC when a read meets the end.
    if (char extra = 0; position_ == size() && zip_fread(file_.get(), &extra, 1) != 0) fail();
  }

  void move_to(int64_t offset) {
    if (!file_ || (offset < position_ && !member_.stored)) {
      file_.reset(zip_fopen_index(archive_.get(), member_.index, 0));
      if (!file_) throw InputError("cannot be unpacked: {}", zip_strerror(archive_.get()));
      position_ = 0;
    }
    if (offset == position_) return;
    if (member_.stored) {
      if (zip_fseek(file_.get(), offset, SEEK_SET) != 0) fail();
      position_ = offset;
      return;
    }
    std::string skipped(std::min<int64_t>(offset - position_, 1 << 18), '\0');
    while (position_ < offset)
      read_on(std::min<int64_t>(offset - position_, std::ssize(skipped)), skipped.data());
  }

  void read_on(int64_t count, char* destination) {
    constexpr int64_t kLargestRead = 1 << 30;  // zlib counts in 32 bits.
    for (int64_t done = 0; done < count;) {
      const auto got = zip_fread(file_.get(), destination + done, std::min(count - done, kLargestRead));
      if (got <= 0) fail();
      done += got;
    }
    position_ += count;
  }

  [[noreturn]] void fail() {
    const bool explained = zip_error_code_zip(zip_file_get_error(file_.get())) != ZIP_ER_OK;
    const std::string cause = explained ? zip_file_strerror(file_.get()) : "its length is not the stated one";
    file_.reset();
    throw InputError("damaged: {}", cause);
  }

  std::shared_ptr<zip> archive_;
  ZipArchive::Member member_;
  std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file_{nullptr, zip_fclose};
  int64_t position_ = 0;
};

/// Refuses sizes that the archive cannot hold, before anything is allocated for them.
void check_member(const zip_stat_t& member, uint64_t archive_size) {
  constexpr uint64_t kBestDeflateRatio = 1032;
  if (member.comp_method != ZIP_CM_STORE && member.comp_method != ZIP_CM_DEFLATE) {
    throw InputError("{} is packed by zip method {}; only stored and deflated members are read",
                     printable(member.name), member.comp_method);
  }
  const uint64_t ratio = member.comp_method == ZIP_CM_STORE ? 1 : kBestDeflateRatio;
  if (member.comp_size > archive_size || member.size > member.comp_size * ratio) {
    throw InputError("damaged: {} claims {} bytes, more than the archive can hold", printable(member.name),
                     member.size);
  }
}

}  // namespace

ZipArchive::ZipArchive(const std::filesystem::path& path) {
  zip_error_t error;
  zip_error_init(&error);
  source_ = zip_source_file_create(path.c_str(), 0, -1, &error);
  zip* archive = source_ ? zip_open_from_source(source_, ZIP_RDONLY, &error) : nullptr;
  const std::string cause = zip_error_strerror(&error);
  zip_error_fini(&error);
  if (!archive) {
    zip_source_free(source_);
    throw InputError("a cut-off or damaged zip archive ({})", cause);
  }
  archive_.reset(archive, zip_discard);

  const auto archive_size = std::filesystem::file_size(path);
  for (int64_t index = 0, count = zip_get_num_entries(archive, 0); index < count; ++index) {
    zip_stat_t member;
    if (zip_stat_index(archive, index, ZIP_FL_ENC_RAW, &member) != 0) {
      throw InputError("damaged: {}", zip_strerror(archive));
    }
    if (std::string_view(member.name).ends_with('/')) continue;
    check_member(member, archive_size);
    // Of members that share a name the last counts, as in Python.
    members_[member.name] = {member.index, static_cast<int64_t>(member.size), member.crc,
                             member.comp_method == ZIP_CM_STORE};
  }
}

std::unique_ptr<ByteStream> ZipArchive::open(const Member& member) const {
  return std::make_unique<MemberStream>(archive_, member);
}

int64_t ZipArchive::offset_of(const Member& member) const {
  // libzip has no call for this, but reading a member's first byte leaves the file just behind that byte.
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(
      zip_fopen_index(archive_.get(), member.index, 0), zip_fclose);
  if (member.size == 0) return 0;
  if (char first = 0; !file || zip_fread(file.get(), &first, 1) != 1) {
    throw InputError("damaged: the zip directory points at no data");
  }
  return zip_source_tell(source_) - 1;
}

}  // namespace ballast
