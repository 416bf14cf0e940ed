// NumPy's files, which GDAL does not take for rasters by itself. For this folder's sources only.
#pragma once

#include <filesystem>

#include "imagery/gdal_dataset.h"

namespace delta::imagery {

// An array of (rows, columns) or (rows, columns, bands).
GdalDataset open_npy(const std::filesystem::path& path);

}  // namespace delta::imagery
