// Runs the real program in a scratch folder, as a user would. The test's target defines DELTA_PROGRAM.
#pragma once

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <string>
#include <vector>

#include "tests/support/checks.h"
#include "tests/support/clean_environment.h"

namespace delta::testing {

struct Outcome {
  int status = -1;  // -1 if a signal ended it
  std::string out;
  std::string err;
};

inline std::string& program_under_test() {
  static std::string path = DELTA_PROGRAM;
  return path;
}

// Gives the arguments for execv(), which point into `words`.
inline std::vector<char*> prepare_launch(std::vector<std::string>& words, const std::filesystem::path& empty_folder) {
  words.insert(words.begin(), program_under_test());
  std::vector<char*> arguments;
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  // The developer's own site and user files must not reach the program.
  setenv("XDG_CONFIG_DIRS", empty_folder.c_str(), 1);
  setenv("XDG_CONFIG_HOME", empty_folder.c_str(), 1);
  // Nor the developer's GPU: the expected values are the CPU's.
  setenv("CUDA_VISIBLE_DEVICES", "", 1);
  return arguments;
}

class RunningProgram {
 public:
  RunningProgram(const std::filesystem::path& folder, std::vector<std::string> words) {
    const std::vector<char*> arguments = prepare_launch(words, streams_.path());
    const std::filesystem::path out = streams_.write("out", "");
    const std::filesystem::path err = streams_.write("err", "");
    process_ = fork();
    DELTA_ASSERT(process_ >= 0);
    if (process_ > 0) return;
    dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
    dup2(open(out.c_str(), O_WRONLY), STDOUT_FILENO);
    dup2(open(err.c_str(), O_WRONLY), STDERR_FILENO);
    if (chdir(folder.c_str()) == 0) execv(arguments[0], arguments.data());
    _exit(127);
  }
  ~RunningProgram() {
    if (!is_running()) return;
    send(SIGKILL);
    finish();
  }

  // False if the program ended without writing `text` to standard error.
  bool wait_for(const std::string& text) {
    while (true) {
      const bool running = is_running();
      if (contents_of(streams_ / "err").find(text) != std::string::npos) return true;
      if (!running) return false;
      usleep(2000);
    }
  }

  pid_t id() const { return process_; }
  void send(int signal) const { kill(process_, signal); }

  Outcome finish() {
    if (!ended_) ended_ = waitpid(process_, &status_, 0) == process_;
    return {WIFEXITED(status_) ? WEXITSTATUS(status_) : -1, contents_of(streams_ / "out"),
            contents_of(streams_ / "err")};
  }

 private:
  bool is_running() {
    if (!ended_) ended_ = waitpid(process_, &status_, WNOHANG) == process_;
    return !ended_;
  }

  ScratchFolder streams_;
  pid_t process_ = 0;
  int status_ = 0;
  bool ended_ = false;
};

inline Outcome run_delta(const std::filesystem::path& folder, std::vector<std::string> words) {
  return RunningProgram(folder, std::move(words)).finish();
}

}  // namespace delta::testing
