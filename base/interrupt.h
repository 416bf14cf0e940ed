// Turns a signal, a cancel or a deadline into an exception at a safe point, so that work can be saved and unfinished
// files removed.
#pragma once

#include <chrono>
#include <exception>

#include "base/system/signals.h"

namespace delta {

class Interrupted : public std::exception {
 public:
  explicit Interrupted(int signal) : signal_(signal) {}
  const char* what() const noexcept override { return "interrupted"; }
  bool is_deadline() const { return signal_ == 0; }
  int exit_status() const { return 128 + signal_; }

 private:
  int signal_;
};

// As if Ctrl-C had been pressed, or the other signal had come.
void request_interrupt(int signal = kInterruptSignal);
// A real signal cannot be withdrawn.
void withdraw_interrupt();

// The signal that has come, or 0.
int interrupting_signal();
bool interrupt_requested();
void throw_if_interrupted();

// While one exists, its time passing is an interrupt too.
class Deadline {
 public:
  explicit Deadline(std::chrono::steady_clock::time_point time);
  ~Deadline();
  Deadline(const Deadline&) = delete;
  Deadline& operator=(const Deadline&) = delete;
};

}  // namespace delta
