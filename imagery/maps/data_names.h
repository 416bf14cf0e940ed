// Tells files of data by their names.
#pragma once

#include <filesystem>

namespace delta::imagery {

// Whether it ends as a raster, a vector file, a table, a document or an archive does, and so is no folder or model.
bool names_data_file(const std::filesystem::path& path);

}  // namespace delta::imagery
