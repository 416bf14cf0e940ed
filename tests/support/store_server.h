// A real S3 server (SeaweedFS) on loopback, behind a relay with which a test causes outages.
#pragma once

#include <arpa/inet.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <atomic>
#include <csignal>
#include <mutex>
#include <thread>

#include "tests/support/checks.h"
#include "tests/support/clean_environment.h"

namespace delta::testing {

inline sockaddr_in loopback_address(int port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

// Gives the port that the system chose.
inline int bind_to_loopback(int descriptor) {
  sockaddr_in address = loopback_address(0);
  socklen_t size = sizeof address;
  auto* general = reinterpret_cast<sockaddr*>(&address);
  DELTA_ASSERT(bind(descriptor, general, size) == 0 && getsockname(descriptor, general, &size) == 0);
  return ntohs(address.sin_port);
}

// The dummy keys may do anything. Without keys, only the bucket "open" can be used.
class SeaweedServer {
 public:
  explicit SeaweedServer(const std::filesystem::path& program) {
    const std::filesystem::path users = folder_.write("users.json", fmt::format(R"({{"identities": [
      {{"name": "tester", "credentials": [{{"accessKey": "{}", "secretKey": "{}"}}], "actions": ["Admin"]}},
      {{"name": "anonymous", "actions": ["Read:open", "Write:open", "List:open"]}}]}})",
                                                                                kDummyKey, kDummySecret));
    std::vector<std::string> words = {program,
                                      "server",
                                      "-ip=127.0.0.1",
                                      "-ip.bind=127.0.0.1",
                                      "-master.telemetry=false",
                                      "-master.peers=none",
                                      "-master.volumeSizeLimitMB=256",
                                      "-volume.max=64",
                                      "-volume.minFreeSpace=0",
                                      "-s3",
                                      "-s3.port.iceberg=0",
                                      "-s3.config=" + users.string(),
                                      "-dir=" + folder_.path().string(),
                                      "-s3.localSocket=" + (folder_ / "s3.sock").string(),
                                      "-filer.localSocket=" + (folder_ / "filer.sock").string()};
    std::vector<int> held;
    for (const char* part : {"master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port",
                             "filer.port.grpc", "s3.port.grpc", "s3.port"}) {
      port_ = bind_to_loopback(held.emplace_back(socket(AF_INET, SOCK_STREAM, 0)));
      words.push_back(fmt::format("-{}={}", part, port_));
    }
    for (const int descriptor : held) close(descriptor);
    std::vector<char*> arguments;
    for (std::string& word : words) arguments.push_back(word.data());
    arguments.push_back(nullptr);
    const std::filesystem::path log = folder_.write("log", "");
    process_ = fork();
    DELTA_ASSERT(process_ >= 0);
    if (process_ > 0) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(open(log.c_str(), O_WRONLY), STDOUT_FILENO);
    dup2(STDOUT_FILENO, STDERR_FILENO);
    if (chdir(folder_.path().c_str()) == 0) execv(arguments[0], arguments.data());
    _exit(127);
  }
  ~SeaweedServer() {
    kill(process_, SIGKILL);
    waitpid(process_, nullptr, 0);
  }

  int port() const { return port_; }

 private:
  ScratchFolder folder_;
  int port_ = 0;
  pid_t process_ = 0;
};

class Relay {
 public:
  explicit Relay(int server_port) : server_port_(server_port), port_(bind_to_loopback(listener_)) {
    DELTA_ASSERT(listen(listener_, 64) == 0);
    thread_ = std::thread([this] {
      std::vector<std::jthread> connections;
      for (int client = 0; (client = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC)) >= 0;) {
        connections.emplace_back([this, client](const std::stop_token& stop) { serve(client, stop); });
      }
    });
  }
  ~Relay() {
    shutdown(listener_, SHUT_RDWR);
    thread_.join();
    close(listener_);
  }

  int port() const { return port_; }

  // From the first request that holds all of these texts, every connection breaks, until mend().
  void break_at(std::vector<std::string> texts) {
    const std::lock_guard lock(mutex_);
    trigger_ = std::move(texts);
  }
  void mend() {
    break_at({});
    is_broken_ = false;
  }
  bool has_seen_google_signature() const { return has_seen_google_signature_; }

 private:
  bool lets_through(std::string& request) {
    // SeaweedFS cannot check Google's signatures, so those requests go on as anonymous ones.
    if (const size_t at = request.find("Authorization: GOOG1 "); at != std::string::npos) {
      request.replace(at, std::string_view("Authorization").size(), "X-Not-Checked");
      has_seen_google_signature_ = true;
    }
    const std::lock_guard lock(mutex_);
    const auto holds = [&](const std::string& text) { return request.find(text) != std::string::npos; };
    if (!trigger_.empty() && std::ranges::all_of(trigger_, holds)) is_broken_ = true;
    return !is_broken_;
  }

  void serve(int client, const std::stop_token& stop) {
    const int server = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const sockaddr_in address = loopback_address(server_port_);
    bool is_open = connect(server, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
    std::array<pollfd, 2> ends = {{{client, POLLIN, 0}, {server, POLLIN, 0}}};
    while (is_open && !stop.stop_requested()) {
      if (poll(ends.data(), ends.size(), 50) <= 0) continue;
      const bool is_request = ends[0].revents != 0;
      std::string piece(65536, '\0');
      piece.resize(std::max<ssize_t>(0, read(is_request ? client : server, piece.data(), piece.size())));
      is_open = !piece.empty() && (!is_request || lets_through(piece)) &&
                send(is_request ? server : client, piece.data(), piece.size(), MSG_NOSIGNAL) == std::ssize(piece);
    }
    close(client);
    close(server);
  }

  int server_port_;
  int listener_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  int port_;
  std::mutex mutex_;
  std::vector<std::string> trigger_;
  std::atomic<bool> is_broken_ = false;
  std::atomic<bool> has_seen_google_signature_ = false;
  std::thread thread_;
};

}  // namespace delta::testing
