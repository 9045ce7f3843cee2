#include "formats/digest.h"

#include <openssl/evp.h>

#include <algorithm>
#include <array>

#include "formats/input_file.h"

namespace ballast {
namespace {

class Sha256 {
 public:
  Sha256() { check(context_ ? EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr) : 0); }
  void add(std::string_view bytes) { check(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size())); }

  std::string finish() {
    std::array<unsigned char, 32> digest{};
    check(EVP_DigestFinal_ex(context_.get(), digest.data(), nullptr));
    std::string hex;
    for (const auto byte : digest) hex += fmt::format("{:02x}", byte);
    return hex;
  }

 private:
  static void check(int status) {
    if (status != 1) throw std::runtime_error("OpenSSL cannot compute SHA-256");
  }

  std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context_{EVP_MD_CTX_new(), EVP_MD_CTX_free};
};

}  // namespace

std::string sha256(std::string_view bytes) {
  Sha256 hash;
  hash.add(bytes);
  return hash.finish();
}

std::string sha256_of_file(const std::filesystem::path& path) {
  return naming(path, [&] {
    const auto file = open_file(path);
    Sha256 hash;
    std::string piece;
    for (int64_t offset = 0; offset < file->size(); offset += std::ssize(piece)) {
      piece.resize(std::min<int64_t>(1 << 20, file->size() - offset));
      file->read(offset, std::ssize(piece), piece.data());
      hash.add(piece);
    }
    return hash.finish();
  });
}

}  // namespace ballast
