// Turns the signals that ask a program to end, or to save, into flags. base/interrupt.h acts on them.
#pragma once

#include <functional>
#include <string>

namespace delta {

// SIGINT, SIGTERM, SIGKILL, SIGPIPE and SIGUSR1.
extern const int kInterruptSignal, kTerminateSignal, kKillSignal, kBrokenPipeSignal, kSaveSignal;

// For SIGINT, SIGTERM and SIGHUP, the first signal only sets a flag. Another of its kind, a second or more later, ends
// the program at once. A library must leave signals to its caller, so only main() calls this.
void catch_signals();

// The last of those three that has come, or 0.
int received_signal();
// Whether kSaveSignal has come since the last call.
bool take_save_request();

// "signal 9 (Killed)"
std::string describe_signal(int signal);

// While `work` runs on this thread, writing to a closed connection fails, and does not end the program.
void without_broken_pipe_signal(const std::function<void()>& work);

}  // namespace delta
