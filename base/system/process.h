// This process, and those that it starts. Failing to start one throws std::system_error.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/system/file.h"

namespace delta {

int process_id();
int64_t user_id();

// Each as "NAME=value".
std::vector<std::string> environment();
void unset_variable(const char* name);

struct ChildCommand {
  // The program's path, then its arguments.
  std::vector<std::string> command;
  std::vector<std::string> variables = environment();
  const OpenFile* output = nullptr;     // takes its standard output and error
  const OpenFile* inherited = nullptr;  // stays open in it, under the same number
  // Ctrl-C does not reach it, and send() reaches its own children too.
  bool is_own_group = false;
};

class ChildProcess {
 public:
  struct Ending {
    int status = 0;
    int signal = 0;  // 0 if it ended by itself
  };

  // It is sent SIGTERM if this process dies.
  explicit ChildProcess(ChildCommand launch);
  // A copy of this process, which ends with the status that `body` gives. `body` must not throw.
  explicit ChildProcess(const std::function<int()>& body);

  void send(int signal) const;
  // Its number stays reserved until wait(), so that send() cannot reach a stranger.
  bool has_ended() const;
  Ending wait() const;

 private:
  int id_;
  bool is_own_group_ = false;
};

// False if that cannot be arranged.
bool call_before_every_fork(void (*prepare)());

// For code that bad input could crash or stall.
struct ChildLimits {
  int64_t memory = 0;   // bytes, beyond what this process has already
  int64_t seconds = 0;  // of processor time
};

struct ChildReply {
  std::string bytes;
  bool is_refusal = false;
};

// Runs `work` in a copy of this process. Unset if it throws, crashes or passes a limit.
std::optional<ChildReply> run_confined(const std::function<ChildReply()>& work, ChildLimits limits);
// For `work` to call once it has opened what it needs.
void forbid_opening_files();

}  // namespace delta
