// A server on loopback that gives one answer to every request, or accepts them and never answers.
#pragma once

#include <arpa/inet.h>
#include <fmt/core.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "base/error.h"

namespace delta::testing {

class StubServer {
 public:
  // `status` is such as "401 Unauthorized", and may go on with more header lines. Empty for silence.
  explicit StubServer(const std::string& status = {}, const std::string& body = {}) {
    if (!status.empty()) {
      answer_ =
          fmt::format("HTTP/1.1 {}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{}", status, body.size(), body);
    }
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    auto* general = reinterpret_cast<sockaddr*>(&address);
    DELTA_ASSERT(bind(listener_, general, size) == 0 && listen(listener_, 16) == 0 &&
                 getsockname(listener_, general, &size) == 0);
    host_ = fmt::format("127.0.0.1:{}", ntohs(address.sin_port));
    thread_ = std::thread([this] { serve(); });
  }
  ~StubServer() {
    shutdown(listener_, SHUT_RDWR);
    thread_.join();
    close(listener_);
  }
  StubServer(const StubServer&) = delete;
  StubServer& operator=(const StubServer&) = delete;

  const std::string& host() const { return host_; }
  std::string uri() const { return "http://" + host_; }

  // All that it has been sent.
  std::string requests() {
    const std::lock_guard lock(mutex_);
    return requests_;
  }

 private:
  void serve() {
    std::vector<int> connections;
    for (int connection = 0; (connection = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC)) >= 0;) {
      connections.push_back(connection);
      std::array<char, 8192> request{};
      const ssize_t length = recv(connection, request.data(), request.size(), 0);
      const std::lock_guard lock(mutex_);
      if (length > 0) requests_.append(request.data(), length);
      send(connection, answer_.data(), answer_.size(), MSG_NOSIGNAL);
    }
    for (const int connection : connections) close(connection);
  }

  int listener_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  std::string host_;
  std::string answer_;
  std::mutex mutex_;
  std::string requests_;
  std::thread thread_;
};

}  // namespace delta::testing
