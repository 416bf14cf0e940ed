// Starts the program under mpirun, with its ranks on loopback and shared memory.
#pragma once

#include "tests/subcommands/workspace.h"

namespace delta::testing {

// While one exists, the words of a command are mpirun's.
class Launcher {
 public:
  Launcher() : program_(std::exchange(program_under_test(), DELTA_MPIRUN)) {}
  ~Launcher() { program_under_test() = program_; }

  Words on_ranks(int count, const Words& command) const {
    Words words = {"--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n", std::to_string(count)};
    for (const auto& [name, value] : {std::pair{"pml", "ob1"},
                                      {"btl", "self,vader"},
                                      {"plm", "isolated"},
                                      {"oob_tcp_if_include", "lo"},
                                      {"btl_vader_single_copy_mechanism", "none"}}) {
      words.insert(words.end(), {"--mca", name, value});
    }
    // Open MPI leaks from modules that it has unloaded, which no suppression can name.
    words.insert(words.end(), {"-x", "LSAN_OPTIONS=detect_leaks=0"});
    words.push_back(program_);
    words.insert(words.end(), command.begin(), command.end());
    return words;
  }

 private:
  std::string program_;
};

inline Outcome run_on_ranks(const ScratchFolder& folder, int count, const Words& command, int status = 0) {
  const Launcher launcher;
  Outcome outcome = run_delta(folder.path(), launcher.on_ranks(count, command));
  EXPECT_EQ(outcome.status, status) << outcome.err;
  return outcome;
}

}  // namespace delta::testing
