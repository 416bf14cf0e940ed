// Tells a damaged archive from one that merely holds nothing of use.
#pragma once

#include <filesystem>

namespace delta::imagery {

// Whether it is a local archive that lists nothing, or a tar that is cut short. A compressed tar is read to its end.
bool is_damaged_archive(const std::filesystem::path& path);

}  // namespace delta::imagery
