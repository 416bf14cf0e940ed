// Runs a script in bash, with the program under test on its path.
#pragma once

#include <utility>

#include "tests/support/program.h"

namespace delta::testing {

// It stops at the first command that fails.
inline Outcome run_script(const std::filesystem::path& folder, const std::string& script) {
  const std::string program = std::exchange(program_under_test(), "/bin/bash");
  const std::string start = "PATH='" + std::filesystem::path(program).parent_path().string() + "':$PATH\n";
  Outcome outcome = run_delta(folder, {"-e", "-c", start + script});
  program_under_test() = program;
  return outcome;
}

}  // namespace delta::testing
