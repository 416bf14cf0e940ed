#include "formats/keras/child_process.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <fstream>
#include <system_error>

#include "base/error.h"
#include "base/interrupt.h"

namespace delta::ml::keras {
namespace {

// The child's exit status. After kRefused, it has sent an error's message, a zero byte and the hint.
enum Outcome { kDone = 0, kRefused = 64, kFailed = 65 };

// The child may also wait for a slow disk, so the clock allows it this many times its processor time.
constexpr int64_t kWaitingFactor = 30;

void lower_limit(decltype(RLIMIT_AS) resource, int64_t value) {
  rlimit limit{};
  getrlimit(resource, &limit);
  limit.rlim_cur = limit.rlim_max = std::min(limit.rlim_cur, static_cast<rlim_t>(value));
  setrlimit(resource, &limit);
}

int64_t address_space_in_use() {
  int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  return pages * sysconf(_SC_PAGESIZE);
}

void confine(ChildLimits limits) {
  if (const int64_t used = address_space_in_use()) lower_limit(RLIMIT_AS, used + limits.memory);
  lower_limit(RLIMIT_CPU, limits.seconds);
  lower_limit(RLIMIT_CORE, 0);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGALRM}) std::signal(signal, SIG_DFL);
  alarm(static_cast<unsigned>(limits.seconds * kWaitingFactor));
  // What a crashing library prints would only bury our own message.
  dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
}

bool send(int pipe, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t sent = write(pipe, bytes.data(), bytes.size());
    if (sent < 0 && errno != EINTR) return false;
    if (sent > 0) bytes.remove_prefix(sent);
  }
  return true;
}

Outcome serve(const std::function<std::string()>& work, ChildLimits limits, int pipe) noexcept {
  try {
    confine(limits);
    return send(pipe, work()) ? kDone : kFailed;
  } catch (const Error& error) {
    return send(pipe, std::string(error.what()) + '\0' + error.hint()) ? kRefused : kFailed;
  } catch (...) {
    return kFailed;
  }
}

std::string receive(int pipe) {
  std::string bytes;
  std::array<char, 65536> buffer{};
  while (true) {
    const ssize_t count = read(pipe, buffer.data(), buffer.size());
    if (count == 0 || (count < 0 && errno != EINTR)) break;
    if (count > 0) bytes.append(buffer.data(), count);
  }
  return bytes;
}

Error cannot_start(int cause) {
  return Error("a process to read it could not be started: " + std::generic_category().message(cause));
}

}  // namespace

std::optional<std::string> run_in_child(const std::function<std::string()>& work, ChildLimits limits) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw cannot_start(errno);
  // A parent that ignores this signal passes that on to us, and the child's status would be lost.
  struct sigaction on_child {};
  if (sigaction(SIGCHLD, nullptr, &on_child) == 0 && on_child.sa_handler == SIG_IGN) std::signal(SIGCHLD, SIG_DFL);
  const pid_t child = fork();
  const int cause = errno;
  if (child == 0) {
    close(ends[0]);
    _exit(serve(work, limits, ends[1]));
  }
  close(ends[1]);
  std::string bytes = child > 0 ? receive(ends[0]) : "";
  close(ends[0]);
  if (child < 0) throw cannot_start(cause);

  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  const int outcome = WIFEXITED(status) ? WEXITSTATUS(status) : kFailed;
  if (outcome == kDone) return bytes;
  const size_t end = bytes.find('\0');
  if (outcome == kRefused && end != std::string::npos) throw Error(bytes.substr(0, end), bytes.substr(end + 1));
  throw_if_interrupted();  // Ctrl-C ends the child too
  return std::nullopt;
}

void forbid_opening_files() { lower_limit(RLIMIT_NOFILE, 0); }

}  // namespace delta::ml::keras
