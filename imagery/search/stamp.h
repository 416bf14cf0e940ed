// The mark by which delta knows its own outputs, and what each was made from.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "imagery/search/files.h"

namespace delta::imagery {

// The metadata item of a GeoTIFF or a GeoPackage.
inline constexpr const char* kStampKey = "DELTA_STAMP";
// What stands near the start of a PNG or a GeoJSON file.
std::string stamp_comment(const std::string& stamp);

// None for a file that is absent, damaged or not an output of delta's.
std::optional<std::string> read_stamp(const std::filesystem::path& path);

// Leaves out the files that delta stamped as its outputs, unless there are no others.
void leave_out_own_outputs(FoundFiles& images);

// Text that changes when the file does, without reading it: its name, size and time of change.
std::string version_of_file(const std::filesystem::path& path);

}  // namespace delta::imagery
