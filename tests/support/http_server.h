#pragma once

#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <functional>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

namespace ballast::test {

/// Listens on a free port of 127.0.0.1. For each request it sends what `answer` gives and hangs up.
class HttpServer {
 public:
  using Answer = std::function<std::string(const std::string& request)>;

  explicit HttpServer(Answer answer) : answer_(std::move(answer)) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    auto* general = reinterpret_cast<sockaddr*>(&address);
    if (bind(listener_, general, size) != 0 || listen(listener_, 4) != 0 ||
        getsockname(listener_, general, &size) != 0) {
      throw std::runtime_error("cannot listen on 127.0.0.1");
    }
    origin_ = "http://127.0.0.1:" + std::to_string(ntohs(address.sin_port));
    thread_ = std::thread([this] {
      for (int client = 0; (client = accept(listener_, nullptr, nullptr)) >= 0; close(client)) serve(client);
    });
  }
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;

  ~HttpServer() {
    shutdown(listener_, SHUT_RDWR);
    thread_.join();
    close(listener_);
  }

  [[nodiscard]] std::string url(const std::string& path = "/file") const { return origin_ + path; }

  std::vector<std::string> requests() {
    const std::scoped_lock lock(mutex_);
    return requests_;
  }

 private:
  void serve(int client) {
    std::string request;
    for (std::array<char, 1024> piece{}; !request.ends_with("\r\n\r\n");) {
      const auto count = recv(client, piece.data(), piece.size(), 0);
      if (count <= 0) return;
      request.append(piece.data(), count);
    }
    {
      const std::scoped_lock lock(mutex_);
      requests_.push_back(request);
    }
    const auto response = answer_(request);
    send(client, response.data(), response.size(), MSG_NOSIGNAL);
  }

  Answer answer_;
  int listener_ = socket(AF_INET, SOCK_STREAM, 0);
  std::string origin_;
  std::mutex mutex_;
  std::vector<std::string> requests_;
  std::thread thread_;
};

}  // namespace ballast::test
