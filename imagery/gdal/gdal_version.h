// For --version.
#pragma once

#include <string>

namespace delta::imagery {

// Of the library that is loaded, which may be newer than the one that delta was built with.
std::string gdal_version();

}  // namespace delta::imagery
