// The one error for a file or folder that the user named and that is not there.
#pragma once

#include <filesystem>
#include <string_view>

#include "base/error.h"

namespace delta {

// Its hint is the nearest name in the same folder, or else `remedy`. `what` is the kind of file, such as "model".
Error missing_file(const std::filesystem::path& path, std::string_view what = {},
                   const char* remedy = "check the path");

// Throws that error. A file that is out of reach passes, so that its reader can say why.
void check_exists(const std::filesystem::path& path, std::string_view what = {});

}  // namespace delta
