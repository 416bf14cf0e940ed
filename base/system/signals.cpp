#include "base/system/signals.h"

#include <fmt/core.h>

#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstring>

namespace delta {
namespace {

using Clock = std::chrono::steady_clock;

// Schedulers, `timeout` and monitors send one signal by several routes, which must not count as a second request.
constexpr std::chrono::seconds kEchoTime(1);

std::atomic<int> last_signal = 0;
std::atomic<bool> save_requested = false;
std::array<std::atomic<Clock::time_point>, NSIG> first_received_at;

void remember(int signal) {
  last_signal = signal;
  // The same Ctrl-C may have ended the program that the log is piped to, which must not stop the saving.
  std::signal(SIGPIPE, SIG_IGN);
  Clock::time_point first;
  if (first_received_at[signal].compare_exchange_strong(first, Clock::now())) return;
  if (Clock::now() - first < kEchoTime) return;
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void handle(int signal, void (*handler)(int)) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  sigaction(signal, &action, nullptr);
}

}  // namespace

const int kInterruptSignal = SIGINT;
const int kTerminateSignal = SIGTERM;
const int kKillSignal = SIGKILL;
const int kBrokenPipeSignal = SIGPIPE;
const int kSaveSignal = SIGUSR1;

void catch_signals() {
  handle(SIGINT, remember);
  handle(SIGTERM, remember);
  handle(SIGUSR1, [](int) { save_requested = true; });
  // A closed terminal ends the program too, unless it was started with nohup.
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) handle(SIGHUP, remember);
  // A write past `ulimit -f` should fail like a full disk, and not kill the program.
  std::signal(SIGXFSZ, SIG_IGN);
}

int received_signal() { return last_signal; }

bool take_save_request() { return save_requested.exchange(false); }

std::string describe_signal(int signal) { return fmt::format("signal {} ({})", signal, strsignal(signal)); }

void without_broken_pipe_signal(const std::function<void()>& work) {
  sigset_t broken_pipe;
  sigset_t before;
  sigemptyset(&broken_pipe);
  sigaddset(&broken_pipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
  work();
  const timespec at_once{};
  sigtimedwait(&broken_pipe, nullptr, &at_once);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

}  // namespace delta
