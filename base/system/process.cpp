#include "base/system/process.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <system_error>

#include "base/system/machine.h"

namespace delta {
namespace {

// The exit status of a confined child.
enum Outcome { kDone = 0, kRefused = 64, kFailed = 65 };

// The child may also wait for a slow disk, so the clock allows it this many times its processor time.
constexpr int64_t kWaitingFactor = 30;

[[noreturn]] void fail_to_start() {
  throw std::system_error(errno, std::generic_category(), "cannot start the command");
}

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

int start_copy(const std::function<int()>& body) {
  // A parent that ignores this signal passes that on to us, and the child's status would be lost.
  struct sigaction on_child {};
  if (sigaction(SIGCHLD, nullptr, &on_child) == 0 && on_child.sa_handler == SIG_IGN) std::signal(SIGCHLD, SIG_DFL);
  const pid_t id = fork();
  if (id < 0) fail_to_start();
  if (id == 0) _exit(body());
  return id;
}

void lower_limit(decltype(RLIMIT_AS) resource, int64_t value) {
  rlimit limit{};
  getrlimit(resource, &limit);
  limit.rlim_cur = limit.rlim_max = std::min(limit.rlim_cur, static_cast<rlim_t>(value));
  setrlimit(resource, &limit);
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

}  // namespace

int process_id() { return getpid(); }
int64_t user_id() { return geteuid(); }

std::vector<std::string> environment() {
  std::vector<std::string> variables;
  for (char** variable = environ; *variable != nullptr; ++variable) variables.emplace_back(*variable);
  return variables;
}

void unset_variable(const char* name) { unsetenv(name); }

ChildProcess::ChildProcess(const std::function<int()>& body) : id_(start_copy(body)) {}

ChildProcess::ChildProcess(ChildCommand launch) : is_own_group_(launch.is_own_group) {
  const std::vector<char*> words = pointers_to(launch.command);
  const std::vector<char*> variables = pointers_to(launch.variables);
  id_ = start_copy([&] {
    if (is_own_group_) setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (launch.inherited != nullptr) fcntl(launch.inherited->descriptor(), F_SETFD, 0);
    if (launch.output != nullptr) {
      for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) dup2(launch.output->descriptor(), stream);
    }
    execve(words[0], words.data(), variables.data());
    dprintf(STDERR_FILENO, "error: cannot run '%s': %s\n", words[0], errno_text().c_str());
    return 1;
  });
  // Both sides set the group, as neither knows which of them runs first.
  if (is_own_group_) setpgid(id_, id_);
}

void ChildProcess::send(int signal) const { kill(is_own_group_ ? -id_ : id_, signal); }

bool ChildProcess::has_ended() const {
  siginfo_t ended{};
  return waitid(P_PID, id_, &ended, WEXITED | WNOHANG | WNOWAIT) != 0 || ended.si_pid != 0;
}

ChildProcess::Ending ChildProcess::wait() const {
  int status = 0;
  while (waitpid(id_, &status, 0) < 0 && errno == EINTR) {
  }
  return WIFSIGNALED(status) ? Ending{.signal = WTERMSIG(status)} : Ending{.status = WEXITSTATUS(status)};
}

bool call_before_every_fork(void (*prepare)()) { return pthread_atfork(prepare, nullptr, nullptr) == 0; }

std::optional<ChildReply> run_confined(const std::function<ChildReply()>& work, ChildLimits limits) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail_to_start();
  OpenFile reading(ends[0]);
  OpenFile writing(ends[1]);
  const ChildProcess child([&] {
    try {
      reading.close();
      confine(limits);
      const ChildReply reply = work();
      return !writing.append(reply.bytes) ? kFailed : reply.is_refusal ? kRefused : kDone;
    } catch (...) {
      return kFailed;
    }
  });
  writing.close();
  std::optional<std::string> bytes = reading.read_all();
  reading.close();
  const auto [status, signal] = child.wait();
  if (!bytes || signal != 0 || (status != kDone && status != kRefused)) return std::nullopt;
  return ChildReply{std::move(*bytes), status == kRefused};
}

void forbid_opening_files() { lower_limit(RLIMIT_NOFILE, 0); }

}  // namespace delta
