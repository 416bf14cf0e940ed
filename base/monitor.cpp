#include "base/monitor.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <optional>
#include <sstream>
#include <system_error>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/log.h"
#include "base/wording.h"

namespace delta::monitor {
namespace {

constexpr int kMostCrashesWithoutProgress = 3;
using Clock = std::chrono::steady_clock;

// Holds the child's end of the channel, and the monitor's start.
constexpr const char* kVariable = "DELTA_MONITORED";
// A message is one of these letters, then words that each end in a zero byte.
constexpr char kProgress = 'P';
constexpr char kRestartWith = 'R';
constexpr int kSliceMilliseconds = 20;

struct Link {
  int channel = -1;
  Clock::time_point start = Clock::now();
};

const Link& link_to_monitor() {
  static const Link link = [] {
    const char* text = std::getenv(kVariable);
    int channel = -1;
    Clock::rep ticks = 0;
    if (text == nullptr || !(std::istringstream(text) >> channel >> ticks)) return Link();
    // Programs that the child starts are not monitored.
    unsetenv(kVariable);
    if (fcntl(channel, F_SETFD, FD_CLOEXEC) != 0) return Link();
    return Link{channel, Clock::time_point(Clock::duration(ticks))};
  }();
  return link;
}

void tell(const std::string& message) {
  if (is_child()) send(link_to_monitor().channel, message.data(), message.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
}

class Monitor {
 public:
  Monitor(std::filesystem::path program, std::vector<std::string> arguments, Settings settings)
      : program_(std::move(program)), arguments_(std::move(arguments)), settings_(settings) {
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel_.data()) != 0) {
      throw std::system_error(errno, std::generic_category(), "cannot start the monitor");
    }
  }
  ~Monitor() { std::ranges::for_each(channel_, close); }
  Monitor(const Monitor&) = delete;
  Monitor& operator=(const Monitor&) = delete;

  int run() {
    while (true) {
      const int status = wait_for(start_child());
      // A child that alone was sent SIGTERM, as by a guard against low memory, has saved its work and can go on.
      const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status) == 128 + SIGTERM ? SIGTERM : 0;
      if (signal == 0) return WEXITSTATUS(status);
      if (interrupt_requested()) return 128 + interrupting_signal();
      if (signal == SIGINT || signal == SIGPIPE) return 128 + signal;
      const std::string cause = fmt::format("signal {} ({})", signal, strsignal(signal));
      if (++crashes_ >= kMostCrashesWithoutProgress) {
        throw Error(fmt::format("giving up, since the command has ended {} without progress, last by {}",
                                count_of(crashes_, "time"), cause),
                    signal == SIGKILL ? "the system may be short of memory: use smaller batches or tiles"
                                      : "if nothing sent that signal, please report it with the command that you ran");
      }
      log::warning(fmt::format("the command was ended by {}; starting it again", cause));
    }
  }

 private:
  pid_t start_child() const {
    std::vector<std::string> words = arguments_;
    words.insert(std::ranges::find(words, "--"), more_arguments_.begin(), more_arguments_.end());
    words.insert(words.begin(), program_.string());
    std::vector<char*> pointers;
    for (std::string& word : words) pointers.push_back(word.data());
    pointers.push_back(nullptr);
    const std::string link = fmt::format("{} {}", channel_[1], command_start().time_since_epoch().count());

    const pid_t child = fork();
    if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot start the command");
    if (child > 0) return child;
    // If the monitor is killed, the child saves and ends.
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    fcntl(channel_[1], F_SETFD, 0);
    setenv(kVariable, link.c_str(), 1);
    execv(pointers[0], pointers.data());
    log::error(fmt::format("cannot run '{}': {}", program_.string(), std::generic_category().message(errno)));
    _exit(1);
  }

  int wait_for(pid_t child) {
    std::optional<Clock::time_point> kill_at;
    int status = 0;
    for (bool has_ended = false; !has_ended; read_messages()) {
      pollfd channel{channel_[0], POLLIN, 0};
      poll(&channel, 1, kSliceMilliseconds);
      if (take_save_request()) kill(child, SIGUSR1);
      if (interrupt_requested() && !kill_at) {
        kill(child, interrupting_signal());
        kill_at = Clock::now() + settings_.grace;
      }
      if (kill_at && Clock::now() >= *kill_at) {
        log::warning(fmt::format("killing the command, which has not ended within {} of the interrupt",
                                 format_duration(std::chrono::duration<double>(settings_.grace).count())));
        kill(child, SIGKILL);
        kill_at = Clock::time_point::max();
      }
      has_ended = waitpid(child, &status, WNOHANG) != 0;
    }
    return status;
  }

  void read_messages() {
    std::array<char, 16384> buffer{};
    for (ssize_t size = 0; (size = recv(channel_[0], buffer.data(), buffer.size(), MSG_DONTWAIT)) > 0;) {
      if (buffer[0] == kProgress) crashes_ = 0;
      if (buffer[0] != kRestartWith) continue;
      more_arguments_.clear();
      std::istringstream words(std::string(buffer.data() + 1, size - 1));
      for (std::string word; std::getline(words, word, '\0');) more_arguments_.push_back(word);
    }
  }

  std::filesystem::path program_;
  std::vector<std::string> arguments_;
  Settings settings_;
  std::array<int, 2> channel_{};  // our end, and the child's
  std::vector<std::string> more_arguments_;
  int crashes_ = 0;
};

}  // namespace

int run(const std::filesystem::path& program, const std::vector<std::string>& arguments, const Settings& settings) {
  // If that were ignored, as a launcher may have it, a child's status would be lost.
  std::signal(SIGCHLD, SIG_DFL);
  return Monitor(program, arguments, settings).run();
}

void report_progress() { tell({kProgress}); }

void restart_with(const std::vector<std::string>& more_arguments) {
  std::string message = {kRestartWith};
  for (const std::string& word : more_arguments) message += word + '\0';
  tell(message);
}

bool is_child() { return link_to_monitor().channel >= 0; }

Clock::time_point command_start() { return link_to_monitor().start; }

}  // namespace delta::monitor
