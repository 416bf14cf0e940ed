#include "base/system/sockets.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

namespace delta {

std::optional<int> free_port(int wanted) {
  const OpenFile probe(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  // As a server will, so that connections which are only lingering do not count.
  const int yes = 1;
  setsockopt(probe.descriptor(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes));
  sockaddr_in address{
      .sin_family = AF_INET, .sin_port = htons(static_cast<uint16_t>(wanted)), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof(address);
  auto* general = reinterpret_cast<sockaddr*>(&address);
  if (bind(probe.descriptor(), general, size) != 0 || getsockname(probe.descriptor(), general, &size) != 0)
    return std::nullopt;
  return ntohs(address.sin_port);
}

std::array<OpenFile, 2> message_channel() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot open a channel to another process");
  return {OpenFile(ends[0]), OpenFile(ends[1])};
}

OpenFile inherited_channel(int descriptor) {
  return OpenFile(fcntl(descriptor, F_SETFD, FD_CLOEXEC) == 0 ? descriptor : -1);
}

void send_message(const OpenFile& end, std::string_view message) {
  send(end.descriptor(), message.data(), message.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
}

std::string receive_message(const OpenFile& end, std::chrono::milliseconds patience) {
  pollfd channel{end.descriptor(), POLLIN, 0};
  poll(&channel, 1, static_cast<int>(patience.count()));
  std::string message(16384, '\0');
  message.resize(std::max<ssize_t>(0, recv(end.descriptor(), message.data(), message.size(), MSG_DONTWAIT)));
  return message;
}

}  // namespace delta
