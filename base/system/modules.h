// The optional modules, which lie in lib/ of the prefix that holds the program's bin/, or the library's lib/.
#pragma once

#include <filesystem>
#include <string>

namespace delta {

std::filesystem::path own_program();
std::filesystem::path module_path(const std::string& name);

// Whether the system has a library of this name, such as a driver's.
bool can_load_library(const char* name);

struct ModuleEntry {
  void* function = nullptr;
  std::string problem;  // why there is none
};

// A module whose own plug-ins look for its symbols must share them. None is ever unloaded.
enum class Symbols { own, shared };
ModuleEntry load_module(const std::string& name, const char* function, Symbols symbols);

}  // namespace delta
