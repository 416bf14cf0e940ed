// Turns SIGINT, SIGTERM and SIGHUP into an exception at a safe point, so that work can be saved and unfinished files
// removed.
#pragma once

#include <exception>

namespace delta {

class Interrupted : public std::exception {
 public:
  explicit Interrupted(int signal) : signal_(signal) {}
  const char* what() const noexcept override { return "interrupted"; }
  int exit_status() const { return 128 + signal_; }

 private:
  int signal_;
};

// The first signal only sets a flag; a second of the same kind ends the program at once.
void catch_interrupts();

// As if Ctrl-C had been pressed.
void request_interrupt();

bool interrupt_requested();
void throw_if_interrupted();

}  // namespace delta
