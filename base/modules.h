// The parts of the program that are loaded only when they are needed. They lie in lib/ beside its bin/.
#pragma once

#include <filesystem>
#include <string>

namespace delta {

inline std::filesystem::path module_path(const std::string& name) {
  std::error_code unknown;
  const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe", unknown);
  return program.parent_path().parent_path() / "lib" / ("libdelta_" + name + ".so");
}

}  // namespace delta
