#include "formats/idx.h"

#include <zlib.h>

#include <map>

#include "formats/byte_cursor.h"
#include "formats/limits.h"

namespace ballast {
namespace {

namespace fs = std::filesystem;

const std::map<char, c10::ScalarType> kTypeCodes{{0x08, c10::kByte},  {0x09, c10::kChar},
                                                 {0x0B, c10::kShort}, {0x0C, c10::kInt},
                                                 {0x0D, c10::kFloat}, {0x0E, c10::kDouble}};

class Gunzipped final : public ByteStream {
 public:
  explicit Gunzipped(const fs::path& path) {
    const std::unique_ptr<gzFile_s, decltype(&gzclose)> file(gzopen(path.c_str(), "rb"), gzclose);
    if (!file) throw InputError("cannot be opened");
    std::string piece(1 << 20, '\0');
    for (int got = 1, status = Z_OK; got > 0;) {
      got = gzread(file.get(), piece.data(), piece.size());
      // A read that meets the cut still returns its bytes, and the next may forget the error.
      gzerror(file.get(), &status);
      if (status != Z_OK) throw InputError("a {} gzip file", status == Z_BUF_ERROR ? "cut-off" : "damaged");
      bytes_.append(piece, 0, got);
      if (size() > limits::kWholeFileBytes)
        throw InputError("it unpacks to more than {} bytes; gunzip it first", limits::kWholeFileBytes);
    }
  }
  [[nodiscard]] int64_t size() const override { return std::ssize(bytes_); }

 private:
  void read_within(int64_t offset, int64_t count, char* destination) override {
    bytes_.copy(destination, count, offset);
  }

  std::string bytes_;
};

/// Mirrors differ in the sign before "idx", and in whether they gzip.
std::optional<fs::path> find_spelling(const fs::path& stem, int dimensions) {
  for (const char sign : {'-', '.'}) {
    for (const char* ending : {"", ".gz"}) {
      fs::path path = fmt::format("{}{}idx{}-ubyte{}", stem.string(), sign, dimensions, ending);
      if (std::error_code absent; fs::is_regular_file(path, absent)) return path;
    }
  }
  return std::nullopt;
}

}  // namespace

bool is_idx(std::string_view head) {
  return head.size() >= 4 && head[0] == 0 && head[1] == 0 && kTypeCodes.contains(head[2]) && head[3] > 0 &&
         head[3] <= limits::kDimensions;
}

NpyArray open_idx(const fs::path& path) {
  auto stream = open_file(path);
  if (is_gzip(stream->head(kHeadBytes))) stream = std::make_unique<Gunzipped>(path);
  const auto head = stream->head(kHeadBytes);
  if (!is_idx(head)) throw wrong_format(head, "an IDX array");
  NpyHeader header{.type = kTypeCodes.at(head[2]), .big_endian = true};
  ByteCursor sizes(std::string_view(head).substr(4));
  for (int axis = 0; axis < head[3]; ++axis)
    header.shape.push_back(__builtin_bswap32(sizes.number<uint32_t>()));
  header.data_offset = std::ssize(head) - std::ssize(sizes.rest());
  header.check_length(*stream);
  return {std::move(stream), std::move(header)};
}

std::optional<fs::path> find_idx_images(const fs::path& folder, const std::string& split) {
  return find_spelling(folder / (split + "-images"), 3);
}

std::optional<fs::path> find_idx_labels(const fs::path& images) {
  const std::string name = images.filename();
  const size_t word = name.rfind("images");
  if (word == std::string::npos) return std::nullopt;
  return find_spelling(images.parent_path() / (name.substr(0, word) + "labels"), 1);
}

}  // namespace ballast
