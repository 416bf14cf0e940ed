// Runs the real program on a pseudo-terminal, and types at it. The test's target defines DELTA_PROGRAM.
#pragma once

#include <poll.h>
#include <pty.h>

#include "tests/support/program.h"

namespace delta::testing {

class Terminal {
 public:
  Terminal(const std::filesystem::path& folder, std::vector<std::string> words) {
    const std::vector<char*> arguments = prepare_launch(words, home_.path());
    setenv("TERM", "xterm", 1);
    unsetenv("NO_COLOR");
    process_ = forkpty(&terminal_, nullptr, nullptr, nullptr);
    DELTA_ASSERT(process_ >= 0);
    if (process_ > 0) return;
    if (chdir(folder.c_str()) == 0) execv(arguments[0], arguments.data());
    _exit(127);
  }
  ~Terminal() {
    if (process_ > 0) kill(process_, SIGKILL);
    wait();
    close(terminal_);
  }
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;

  // What appears up to the next prompt, or until the program ends.
  std::string read() {
    constexpr int kPatienceMilliseconds = 120'000;
    std::string text;
    char letter = 0;
    for (pollfd screen{terminal_, POLLIN, 0}; !text.ends_with("(delta) ");) {
      if (poll(&screen, 1, kPatienceMilliseconds) <= 0 || ::read(terminal_, &letter, 1) != 1) break;
      if (letter != '\r') text += letter;
    }
    return text;
  }

  std::string type(const std::string& keys) {
    DELTA_ASSERT(write(terminal_, keys.data(), keys.size()) == std::ssize(keys));
    return read();
  }

  // The exit status, or -1 if a signal ended the program.
  int wait() {
    if (process_ > 0) waitpid(process_, &status_, 0);
    process_ = 0;
    return WIFEXITED(status_) ? WEXITSTATUS(status_) : -1;
  }

 private:
  ScratchFolder home_;
  pid_t process_ = 0;
  int terminal_ = -1;
  int status_ = 0;
};

}  // namespace delta::testing
