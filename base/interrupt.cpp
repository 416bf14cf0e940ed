#include "base/interrupt.h"

#include <atomic>

namespace delta {
namespace {

using Clock = std::chrono::steady_clock;

std::atomic<int> requested_signal = 0;
std::atomic<Clock::time_point> deadline_time = Clock::time_point::max();

}  // namespace

void request_interrupt(int signal) { requested_signal = signal; }
void withdraw_interrupt() { requested_signal = 0; }

int interrupting_signal() { return received_signal() != 0 ? received_signal() : requested_signal.load(); }

bool interrupt_requested() { return interrupting_signal() != 0 || Clock::now() >= deadline_time.load(); }

void throw_if_interrupted() {
  if (interrupt_requested()) throw Interrupted(interrupting_signal());
}

Deadline::Deadline(Clock::time_point time) { deadline_time = time; }
Deadline::~Deadline() { deadline_time = Clock::time_point::max(); }

}  // namespace delta
