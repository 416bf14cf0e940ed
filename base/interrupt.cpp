#include "base/interrupt.h"

#include <array>
#include <atomic>
#include <csignal>

namespace delta {
namespace {

using Clock = std::chrono::steady_clock;

// Schedulers, `timeout` and monitors send one signal by several routes, and that is no impatient user.
constexpr std::chrono::seconds kEchoTime(1);

std::atomic<int> received_signal = 0;
std::atomic<bool> save_requested = false;
std::array<std::atomic<Clock::time_point>, NSIG> first_received_at;
std::atomic<Clock::time_point> deadline = Clock::time_point::max();

void remember(int signal) {
  received_signal = signal;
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

void catch_interrupts() {
  handle(SIGINT, remember);
  handle(SIGTERM, remember);
  handle(SIGUSR1, [](int) { save_requested = true; });
  // A closed terminal ends the program too, unless it was started with nohup.
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) handle(SIGHUP, remember);
  // A write past `ulimit -f` should fail like a full disk, and not kill the program.
  std::signal(SIGXFSZ, SIG_IGN);
}

void request_interrupt() { received_signal = SIGINT; }
void request_interrupt(int signal) { received_signal = signal; }

int interrupting_signal() { return received_signal; }

bool interrupt_requested() { return received_signal != 0 || Clock::now() >= deadline.load(); }

void throw_if_interrupted() {
  if (interrupt_requested()) throw Interrupted(received_signal);
}

bool take_save_request() { return save_requested.exchange(false); }

Deadline::Deadline(Clock::time_point time) { deadline = time; }
Deadline::~Deadline() { deadline = Clock::time_point::max(); }

}  // namespace delta
