// Tells whether a local file has been written to, without reading it.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>

namespace delta {

struct FileVersion {
  int64_t bytes = 0;
  int64_t written = 0;  // in nanoseconds; a program may set it back
  int64_t changed = 0;  // likewise, but no program can set it
  // The mode, the owners and the number of links, a change to which also moves `changed`.
  std::array<int64_t, 4> attributes{};

  bool has_contents_of(const FileVersion& earlier) const {
    return bytes == earlier.bytes && written == earlier.written &&
           (changed == earlier.changed || attributes != earlier.attributes);
  }
};

// Unset if nothing is there.
std::optional<FileVersion> file_version(const std::filesystem::path& path);

}  // namespace delta
