#include "base/interrupt.h"

#include <atomic>
#include <csignal>

namespace delta {
namespace {

std::atomic<int> received_signal = 0;

void remember(int signal) { received_signal = signal; }

}  // namespace

void catch_interrupts() {
  struct sigaction action {};
  action.sa_handler = remember;
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
  // A closed terminal ends the program too, unless it was started with nohup.
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) sigaction(SIGHUP, &action, nullptr);
  // A write past `ulimit -f` should fail like a full disk, and not kill the program.
  std::signal(SIGXFSZ, SIG_IGN);
}

void request_interrupt() { remember(SIGINT); }

bool interrupt_requested() { return received_signal != 0; }

void throw_if_interrupted() {
  if (interrupt_requested()) throw Interrupted(received_signal);
}

}  // namespace delta
