// Where the optional modules lie: in lib/ of the prefix that holds the program's bin/, or the library's lib/.
#pragma once

#include <filesystem>
#include <string>

namespace delta {

std::filesystem::path module_path(const std::string& name);

}  // namespace delta
