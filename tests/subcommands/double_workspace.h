// A copy of the real program with the CUDA double in the module's place, and in the driver's.
#pragma once

#include "tests/subcommands/workspace.h"

namespace delta::testing {

class DoubleWorkspace : public Workspace {
 protected:
  DoubleWorkspace() {
    namespace fs = std::filesystem;
    for (const char* name : {"bin", "lib"}) fs::create_directory(installed / name);
    fs::copy_file(DELTA_PROGRAM, program_under_test() = installed / "bin/delta");
    for (const char* name : {"lib/libdelta_cuda.so", "lib/libcuda.so.1"})
      fs::create_symlink(DELTA_DOUBLE_MODULE, installed / name);
    setenv("LD_LIBRARY_PATH", (installed / "lib").c_str(), 1);
    setenv("XDG_CACHE_HOME", (installed / "cache").c_str(), 1);
    has_devices("80");
  }
  ~DoubleWorkspace() override {
    program_under_test() = DELTA_PROGRAM;
    for (const char* name : {"LD_LIBRARY_PATH", "DELTA_DOUBLE_FAULT", "DELTA_DOUBLE_MEGABYTES"}) unsetenv(name);
  }

  static void has_devices(const char* capabilities) { setenv("DELTA_DOUBLE_DEVICES", capabilities, 1); }

  ScratchFolder installed;
};

}  // namespace delta::testing
