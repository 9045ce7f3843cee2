#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <stdexcept>
#include <string>

namespace ballast {

/// The network or the server failed, or the hash is wrong. The message names the URL, the path and the cause.
class DownloadError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Hears the bytes on disk and the total (0 while unknown), at least once a second. Returns false to cancel.
using DownloadProgress = std::function<bool(int64_t done, int64_t total)>;

/// Fetches an HTTP or HTTPS `url` to `path`, making its folder; follows redirects and the proxy variables.
/// `path` appears only once it is whole and has `expected_sha256`, if that is not empty; a file that is
/// already there and passes this check is kept. Returns false if cancelled. After that, an error or a kill,
/// the next call continues from the bytes that arrived. A full disk is a `std::system_error`.
bool download(const std::string& url, const std::filesystem::path& path,
              const std::string& expected_sha256 = "", const DownloadProgress& progress = {});

}  // namespace ballast
