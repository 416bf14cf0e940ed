// Serves a folder over HTTP on loopback, with ranges, from a thread of the test.
#pragma once

#include <arpa/inet.h>
#include <fmt/core.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "tests/support/checks.h"

namespace delta::testing {

class FileServer {
 public:
  // With a `query`, requests that lack it are refused, as by a store of signed URLs.
  explicit FileServer(std::filesystem::path folder, std::string query = {})
      : folder_(std::move(folder)), query_(std::move(query)) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    auto* general = reinterpret_cast<sockaddr*>(&address);
    DELTA_ASSERT(bind(listener_, general, size) == 0 && listen(listener_, 16) == 0 &&
                 getsockname(listener_, general, &size) == 0);
    port_ = ntohs(address.sin_port);
    setenv("no_proxy", "127.0.0.1", 1);
    thread_ = std::thread([this] {
      for (int client = 0; (client = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC)) >= 0; close(client))
        answer(client);
    });
  }
  ~FileServer() {
    shutdown(listener_, SHUT_RDWR);
    thread_.join();
    close(listener_);
  }

  std::string url(const std::string& name) const {
    return fmt::format("http://127.0.0.1:{}/{}{}", port_, name, query_);
  }
  int64_t bytes_sent() const { return bytes_sent_; }

 private:
  void answer(int client) {
    std::string request;
    for (char letter = 0; !request.ends_with("\r\n\r\n") && read(client, &letter, 1) == 1;) request += letter;
    std::string method;
    std::string target;
    std::istringstream(request) >> method >> target;
    const std::filesystem::path file = folder_.string() + target.substr(0, target.find('?'));
    const bool is_there = target.ends_with(query_) && std::filesystem::is_regular_file(file);
    std::string body = is_there ? contents_of(file) : "";
    std::string head = is_there ? "200 OK" : "404 Not Found";
    size_t first = 0;
    size_t last = 0;
    if (const size_t range = request.find("Range: bytes=");
        is_there && range != std::string::npos &&
        std::sscanf(&request[range], "Range: bytes=%zu-%zu", &first, &last) == 2 && first < body.size()) {
      last = std::min(last, body.size() - 1);
      head = fmt::format("206 Partial Content\r\nContent-Range: bytes {}-{}/{}", first, last, body.size());
      body = body.substr(first, last + 1 - first);
    }
    const std::string reply =
        fmt::format("HTTP/1.1 {}\r\nContent-Length: {}\r\nAccept-Ranges: bytes\r\nConnection: close\r\n\r\n{}", head,
                    body.size(), method == "HEAD" ? "" : body);
    bytes_sent_ += send(client, reply.data(), reply.size(), MSG_NOSIGNAL);
  }

  std::filesystem::path folder_;
  std::string query_;
  int listener_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  int port_ = 0;
  std::atomic<int64_t> bytes_sent_ = 0;
  std::thread thread_;
};

}  // namespace delta::testing
