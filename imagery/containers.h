// Opens the files that GDAL does not take for rasters by itself. For this folder's sources only.
#pragma once

#include <filesystem>

#include "imagery/gdal_dataset.h"

namespace delta::imagery {

// A NumPy array of (rows, columns) or (rows, columns, bands).
GdalDataset open_npy(const std::filesystem::path& path);

// By the name alone.
bool is_archive(const std::filesystem::path& path);

// A Landsat or WorldView product, read in place. Null for an archive of another kind.
GdalDataset open_archive(const std::filesystem::path& path);

[[noreturn]] void refuse_raw_sentinel1(const std::filesystem::path& path);

}  // namespace delta::imagery
