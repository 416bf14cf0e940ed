// Which file each band of a VRT comes from.
#pragma once

#include <cstddef>
#include <filesystem>
#include <vector>

namespace delta::imagery {

struct VrtSource {
  std::filesystem::path file;  // empty for a band that is worked out from its sources
  size_t band = 0;
  bool is_copied = false;  // it is the band's only source, and its values are not changed
};

// The first source of each band. None if the file is no VRT.
std::vector<VrtSource> vrt_sources(const std::filesystem::path& vrt);

}  // namespace delta::imagery
