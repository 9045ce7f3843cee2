#include "formats/download.h"

#include <curl/curl.h>
#include <strings.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <thread>

#include "formats/atomic_file.h"
#include "formats/digest.h"
#include "formats/input_file.h"
#include "formats/posix_file.h"

namespace ballast {
namespace {

namespace fs = std::filesystem;

struct Job {
  const std::string& url;
  const fs::path& path;
  const std::string& sha256;
  const DownloadProgress& progress;

  [[noreturn]] void fail(std::string_view cause) const {
    throw DownloadError(fmt::format("cannot download {} to {}: {}", url, path.string(), cause));
  }
};

/// The bytes that have arrived, under a fixed name so that a later process finds them. A second file holds
/// the server's version of them, an ETag or a date. Both go if there is nothing to continue from.
class PartialFile {
 public:
  explicit PartialFile(const Job& job)
      : path(job.path.string() + std::string(kUnfinishedSuffix)),
        file(path, O_WRONLY | O_CREAT | O_APPEND),
        version_path_(job.path.string() + ".version" + std::string(kUnfinishedSuffix)) {
    // A file system without locks is no reason to refuse. The last holder may have renamed the file just now.
    const bool taken = flock(file.descriptor(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if (taken || !fs::exists(path)) job.fail("another process is downloading it");
  }
  PartialFile(const PartialFile&) = delete;
  PartialFile& operator=(const PartialFile&) = delete;

  ~PartialFile() {
    std::error_code missing;
    if (fs::file_size(path, missing) > 0 && !missing) return;
    fs::remove(version_path_, missing);
    fs::remove(path, missing);
  }

  [[nodiscard]] std::string version() const {
    return fs::exists(version_path_) ? naming(version_path_, [&] { return open_file(version_path_)->all(); })
                                     : "";
  }

  void restart(std::string_view version) const {
    if (ftruncate(file.descriptor(), 0) != 0) throw_errno("write", path);
    write_file(version_path_, version);
  }

  const fs::path path;
  const PosixFile file;

 private:
  fs::path version_path_;
};

/// One request, for all that `partial` still lacks.
class Transfer {
 public:
  enum class Outcome { kDone, kCancelled, kWorthRetrying, kFailed };

  Transfer(const Job& job, const PartialFile& partial) : job_(job), partial_(partial) {}

  Outcome run() {
    const auto version = partial_.version();
    // Old bytes are of use only if a change of the server's file would be noticed.
    start_ = version.empty() && job_.sha256.empty() ? 0 : partial_.file.size();
    const auto range = fmt::format("{}-", start_);
    const std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(
        curl_slist_append(nullptr, ("If-Range: " + version).c_str()), curl_slist_free_all);
    configure();
    if (start_ > 0) set(CURLOPT_RANGE, range.c_str());
    if (start_ > 0 && !version.empty()) set(CURLOPT_HTTPHEADER, headers.get());

    const auto result = curl_easy_perform(curl_.get());
    if (exception_) std::rethrow_exception(exception_);
    if (result == CURLE_OK && !receiving_) begin_body();
    return judge(result);
  }

  [[nodiscard]] bool resumed() const { return start_ > 0; }
  [[nodiscard]] const char* problem() const { return problem_.data(); }

 private:
  template <class Value>
  void set(CURLoption option, Value value) {
    if (const auto result = curl_easy_setopt(curl_.get(), option, value))
      job_.fail(curl_easy_strerror(result));
  }

  void configure() {
    set(CURLOPT_URL, job_.url.c_str());
    set(CURLOPT_PROTOCOLS_STR, "http,https");
    set(CURLOPT_USERAGENT, "ballast");
    // A site's own certificates. The curl program reads these, but its library does not.
    for (const char* variable : {"SSL_CERT_FILE", "CURL_CA_BUNDLE"}) {
      if (const char* bundle = std::getenv(variable); bundle && *bundle) set(CURLOPT_CAINFO, bundle);
    }
    set(CURLOPT_FOLLOWLOCATION, 1L);
    set(CURLOPT_MAXREDIRS, 20L);
    set(CURLOPT_FAILONERROR, 1L);
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_CONNECTTIMEOUT, 30L);
    set(CURLOPT_LOW_SPEED_LIMIT, 1L);  // Less than a byte a second for a minute is a dead connection.
    set(CURLOPT_LOW_SPEED_TIME, 60L);
    set(CURLOPT_BUFFERSIZE, 1L << 19);
    set(CURLOPT_ERRORBUFFER, problem_.data());
    set(CURLOPT_WRITEFUNCTION, on_data);
    set(CURLOPT_WRITEDATA, this);
    set(CURLOPT_XFERINFOFUNCTION, on_progress);
    set(CURLOPT_XFERINFODATA, this);
    set(CURLOPT_NOPROGRESS, job_.progress ? 0L : 1L);
  }

  Outcome judge(CURLcode result) {
    switch (result) {
      case CURLE_OK:
        return Outcome::kDone;
      case CURLE_ABORTED_BY_CALLBACK:
        return Outcome::kCancelled;
      case CURLE_HTTP_RETURNED_ERROR:
        if (status() == 416) partial_.restart("");  // The server's file is no longer than what is here.
        return status() == 416 || status() == 429 || status() >= 500 ? Outcome::kWorthRetrying
                                                                     : Outcome::kFailed;
      default:
        // A connection that broke may work again; one that could not be made, as when offline, will not.
        return status() != 0 || result == CURLE_GOT_NOTHING || result == CURLE_RECV_ERROR
                   ? Outcome::kWorthRetrying
                   : Outcome::kFailed;
    }
  }

  [[nodiscard]] long status() const {
    long code = 0;
    curl_easy_getinfo(curl_.get(), CURLINFO_RESPONSE_CODE, &code);
    return code;
  }

  [[nodiscard]] std::string header(const char* name) const {
    curl_header* found = nullptr;
    return curl_easy_header(curl_.get(), name, 0, CURLH_HEADER, -1, &found) == CURLHE_OK ? found->value : "";
  }

  void begin_body() {
    receiving_ = true;
    if (status() == 206) {
      // It must be the whole rest: "bytes START-LAST/TOTAL", with LAST + 1 = TOTAL.
      const auto range = header("Content-Range");
      const auto total = std::strtoll(range.c_str() + (range.find('/') + 1), nullptr, 10);
      if (range == fmt::format("bytes {}-{}/{}", start_, total - 1, total)) return;
      partial_.restart("");
      job_.fail("the server sent another part than was asked for");
    }
    if (status() != 200) job_.fail(fmt::format("the server answered with status {}", status()));
    // Everything follows: nothing else was asked for, the server ignores ranges, or its file has changed.
    start_ = 0;
    const auto tag = header("ETag");
    partial_.restart(tag.starts_with('"') ? tag : header("Last-Modified"));
  }

  /// Keeps an exception from unwinding through C.
  template <class Action>
  bool attempt(const Action& action) {
    try {
      return action();
    } catch (...) {
      exception_ = std::current_exception();
      return false;
    }
  }

  static size_t on_data(char* bytes, size_t /*one*/, size_t count, void* context) {
    auto& self = *static_cast<Transfer*>(context);
    const bool written = self.attempt([&] {
      if (!self.receiving_) self.begin_body();
      self.partial_.file.write({bytes, count});
      return true;
    });
    return written ? count : 0;
  }

  static int on_progress(void* context, curl_off_t total, curl_off_t done, curl_off_t, curl_off_t) {
    auto& self = *static_cast<Transfer*>(context);
    const bool go_on = self.attempt([&] {
      if (!self.receiving_) return self.job_.progress(self.start_, 0);  // The counts may be a redirect's.
      return self.job_.progress(self.start_ + done, total > 0 ? self.start_ + total : 0);
    });
    return go_on ? 0 : 1;
  }

  const Job& job_;
  const PartialFile& partial_;
  std::array<char, CURL_ERROR_SIZE> problem_{};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl_{curl_easy_init(), curl_easy_cleanup};
  std::exception_ptr exception_;
  int64_t start_ = 0;
  bool receiving_ = false;
};

}  // namespace

bool download(const std::string& url, const fs::path& path, const std::string& expected_sha256,
              const DownloadProgress& progress) {
  const auto has_right_hash = [&](const fs::path& file) {
    return expected_sha256.empty() || strcasecmp(sha256_of_file(file).c_str(), expected_sha256.c_str()) == 0;
  };
  if (fs::is_regular_file(path) && has_right_hash(path)) return true;
  fs::create_directories(fs::absolute(path).parent_path());
  const Job job{url, path, expected_sha256, progress};
  const PartialFile partial(job);

  // Only tries that get no further than an earlier one count, so a flaky line still finishes a large file.
  constexpr int kFruitlessTries = 3;
  int fruitless = 0;
  for (auto furthest = partial.file.size();;) {
    Transfer transfer(job, partial);
    const auto outcome = transfer.run();
    if (outcome == Transfer::Outcome::kCancelled) return false;
    if (outcome == Transfer::Outcome::kDone) {
      if (has_right_hash(partial.path)) break;
      const auto found = sha256_of_file(partial.path);
      partial.restart("");
      // The fault may lie in the bytes of an earlier try, so a resumed file gets another.
      if (transfer.resumed() && ++fruitless < kFruitlessTries) continue;
      job.fail(fmt::format("its SHA-256 is {}, not {}", found, expected_sha256));
    }
    if (partial.file.size() <= furthest) ++fruitless;
    furthest = std::max(furthest, partial.file.size());
    if (outcome == Transfer::Outcome::kFailed || fruitless >= kFruitlessTries) job.fail(transfer.problem());
    std::this_thread::sleep_for(std::chrono::milliseconds(250) * fruitless * fruitless);
  }
  rename_durably(partial.path, path);
  return true;
}

}  // namespace ballast
