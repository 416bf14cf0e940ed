// The release that this is.
#pragma once

#include <string>

namespace delta {

std::string program_version();

}  // namespace delta
