#include "base/system/modules.h"

#include <dlfcn.h>
#include <link.h>

namespace delta {
namespace {

namespace fs = std::filesystem;

constexpr const char* kOwnProgram = "/proc/self/exe";

// The program or the shared library that this code is part of. The loader has no name for a program.
fs::path own_file() {
  static const char marker = 0;
  Dl_info symbol{};
  link_map* object = nullptr;
  const bool is_library =
      dladdr1(&marker, &symbol, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP) != 0 && object->l_name[0] != '\0';
  std::error_code unknown;
  return is_library ? fs::canonical(object->l_name, unknown) : fs::read_symlink(kOwnProgram, unknown);
}

}  // namespace

fs::path own_program() { return fs::read_symlink(kOwnProgram); }

fs::path module_path(const std::string& name) {
  return own_file().parent_path().parent_path() / "lib" / ("libdelta_" + name + ".so");
}

bool can_load_library(const char* name) { return dlopen(name, RTLD_LAZY) != nullptr; }

ModuleEntry load_module(const std::string& name, const char* function, Symbols symbols) {
  void* library = dlopen(module_path(name).c_str(), RTLD_NOW | (symbols == Symbols::shared ? RTLD_GLOBAL : RTLD_LOCAL));
  void* entry = library == nullptr ? nullptr : dlsym(library, function);
  return {entry, entry == nullptr ? dlerror() : ""};
}

}  // namespace delta
