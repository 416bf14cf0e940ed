// NumPy's files, which GDAL does not take for rasters by itself. For imagery/ only.
#pragma once

#include <filesystem>

#include "imagery/gdal/gdal_dataset.h"

namespace delta::imagery {

// An array of (rows, columns) or (rows, columns, bands).
GdalDataset open_npy(const std::filesystem::path& path);

}  // namespace delta::imagery
