#include "formats/download.h"

#include <sys/stat.h>

#include <cstdlib>

#include "formats/atomic_file.h"
#include "formats/digest.h"
#include "tests/support/files.h"
#include "tests/support/http_server.h"

namespace ballast::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

TEST(Digest, MatchesThePublishedVectors) {
  const TemporaryFolder folder;
  EXPECT_EQ(sha256("abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  for (const size_t size : {0, 3'000'000}) {
    const std::string bytes(size, 'a');
    EXPECT_EQ(sha256_of_file(put(folder / "a", bytes)), sha256(bytes));
  }
  EXPECT_THAT(message_of<InputError>([&] { sha256_of_file(folder / "b"); }),
              blames(folder / "b", "No such file"));
}

TEST(AtomicFile, AppearsWholeWithOrdinaryPermissions) {
  const TemporaryFolder folder;
  write_atomically(folder / "a", [&](const fs::path& unfinished) {
    EXPECT_TRUE(unfinished.string().ends_with(kUnfinishedSuffix));
    put(unfinished, "slow writer");
    EXPECT_FALSE(fs::exists(folder / "a"));
    write_file(folder / "a", "quick writer");
  });
  EXPECT_EQ(read_text(folder / "a"), "slow writer");
  EXPECT_EQ(count_entries(folder.path()), 1);

  const auto mask = umask(027);
  write_file(folder / "b", "");
  umask(mask);
  EXPECT_EQ(fs::status(folder / "b").permissions(), fs::perms{0640});
}

TEST(AtomicFile, AFullDiskKeepsTheOldContents) {
  const TemporaryFolder folder;
  const auto path = put(folder / "a", "old");
  const auto message = message_of<std::system_error>([&] {
    const FullDisk full(100);
    write_file(path, std::string(1000, 'x'));
  });
  EXPECT_THAT(message, blames(path, "File too large"));
  EXPECT_EQ(read_text(path), "old");
  EXPECT_EQ(count_entries(folder.path()), 1);
}

std::string response(int status, const std::string& body, const std::string& headers = "") {
  return fmt::format("HTTP/1.1 {} -\r\nConnection: close\r\nContent-Length: {}\r\n{}\r\n{}", status,
                     body.size(), headers, body);
}

/// What a server that knows ranges and versions answers.
std::string serve(const std::string& request, const std::string& body) {
  const auto tag = '"' + sha256(body) + '"', headers = "ETag: " + tag + "\r\n";
  const auto has = [&](const std::string& text) { return request.find(text) != std::string::npos; };
  if (!has("Range: bytes=") || (has("If-Range") && !has(tag))) return response(200, body, headers);
  const auto first = std::stoul(request.substr(request.find("bytes=") + 6));
  if (first >= body.size()) return response(416, "");
  return response(
      206, body.substr(first),
      fmt::format("{}Content-Range: bytes {}-{}/{}\r\n", headers, first, body.size() - 1, body.size()));
}

class Download : public testing::Test {
 protected:
  Download() {
    setenv("no_proxy", "127.0.0.1", 1);
    for (int i = 0; body.size() < 100'000; ++i) body += std::to_string(i);
  }

  [[nodiscard]] HttpServer::Answer good_server() const {
    return [this](const std::string& request) { return serve(request, body); };
  }

  /// Leaves the first 30,000 bytes behind.
  void fill_the_disk(const HttpServer& server) const {
    const auto message = message_of<std::system_error>([&] {
      const FullDisk full(30'000);
      download(server.url(), path);
    });
    EXPECT_THAT(message, blames(path, "File too large"));
    EXPECT_FALSE(fs::exists(path));
  }

  void expect_only_the_file() const {
    EXPECT_TRUE(read_text(path) == body);
    EXPECT_EQ(count_entries(path.parent_path()), 1);
  }

  const TemporaryFolder folder;
  const fs::path path = folder / "cache/weights.pt";
  std::string body;
};

TEST_F(Download, FollowsARedirectReportsProgressAndKeepsAGoodFile) {
  HttpServer server([&](const std::string& request) {
    return request.starts_with("GET /old") ? response(302, "moved", "Location: /file\r\n")
                                           : serve(request, body);
  });
  put(path, "a damaged copy");
  std::pair<int64_t, int64_t> last;
  EXPECT_TRUE(download(server.url("/old"), path, sha256(body), [&](int64_t done, int64_t total) {
    last = {done, total};
    return true;
  }));
  EXPECT_THAT(last, testing::Pair(body.size(), body.size()));
  EXPECT_TRUE(download(server.url("/old"), path, sha256(body)));
  EXPECT_EQ(server.requests().size(), 2);
  expect_only_the_file();
}

TEST_F(Download, ResumesAfterEveryCut) {
  HttpServer server([&](const std::string& request) { return serve(request, body).substr(0, 15'000); });
  EXPECT_TRUE(download(server.url(), path));
  EXPECT_EQ(server.requests().size(), 7);
  expect_only_the_file();
}

TEST_F(Download, ResumesAfterAFullDisk) {
  HttpServer server(good_server());
  fill_the_disk(server);
  EXPECT_TRUE(download(server.url(), path));
  EXPECT_THAT(server.requests().back(), HasSubstr("Range: bytes=30000-"));
  expect_only_the_file();
}

TEST_F(Download, StartsAgainIfTheServerIgnoresRanges) {
  HttpServer server([&](const std::string&) { return serve("", body); });
  fill_the_disk(server);
  EXPECT_TRUE(download(server.url(), path));
  expect_only_the_file();
}

TEST_F(Download, NeverJoinsTwoVersions) {
  fill_the_disk(HttpServer([&](const std::string& request) { return serve(request, "old" + body); }));
  EXPECT_TRUE(download(HttpServer(good_server()).url(), path));
  expect_only_the_file();
}

TEST_F(Download, RecoversFromLeftoversThatDoNotFit) {
  HttpServer server(good_server());
  for (const auto& [leftover, hash] : {std::pair<std::string, std::string>{"wrong", sha256(body)},
                                       {body + "too long", sha256(body)},
                                       {"of an unknown version", ""}}) {
    fs::remove(path);
    put(path.string() + ".unfinished", leftover);
    EXPECT_TRUE(download(server.url(), path, hash));
    expect_only_the_file();
  }
}

TEST_F(Download, CanBeCancelledAndIsNotStartedTwice) {
  HttpServer server(good_server());
  EXPECT_FALSE(download(server.url(), path, "", [&](int64_t done, int64_t) {
    EXPECT_THAT(message_of<DownloadError>([&] { download(server.url(), path); }),
                HasSubstr("another process"));
    return done == 0;
  }));
  EXPECT_FALSE(fs::exists(path));
  EXPECT_TRUE(download(server.url(), path));
  expect_only_the_file();
}

TEST_F(Download, AFailureIsExplainedAndLeavesNothing) {
  const std::map<std::string, std::string> causes = {
      {response(200, "other bytes"), "its SHA-256 is " + sha256("other bytes")},
      {response(404, "<html>"), "404"},
      {response(503, ""), "503"},
      {response(204, ""), "status 204"},
      {response(206, "x", "Content-Range: bytes 5-5/6\r\n"), "another part"},
      {response(302, "", "Location: /file\r\n"), "redirects"}};
  for (const auto& entry : causes) {
    const HttpServer server([&](const std::string&) { return entry.first; });
    const auto message = message_of<DownloadError>([&] { download(server.url(), path, sha256(body)); });
    EXPECT_THAT(message, testing::AllOf(blames(path, entry.second), HasSubstr(server.url())));
    EXPECT_EQ(count_entries(path.parent_path()), 0);
  }
}

TEST_F(Download, UsesTheProxyOfTheEnvironment) {
  HttpServer origin(good_server()), proxy(good_server());
  setenv("http_proxy", proxy.url("").c_str(), 1);
  setenv("no_proxy", "nothing.invalid", 1);
  EXPECT_TRUE(download(origin.url(), path));
  unsetenv("http_proxy");
  EXPECT_THAT(proxy.requests(), testing::ElementsAre(testing::StartsWith("GET " + origin.url())));
  EXPECT_TRUE(origin.requests().empty());
  expect_only_the_file();
}

}  // namespace
}  // namespace ballast::test
