// Points in a CSV file, with a column each for X and Y, or for longitude and latitude.
#pragma once

#include <filesystem>
#include <string>

#include "imagery/gdal/gdal_dataset.h"
#include "imagery/grids/grid_mapping.h"
#include "imagery/grids/shapes.h"

namespace delta::imagery {

// By the extension alone.
bool may_be_point_table(const std::filesystem::path& path);

// A layer in memory, whose features' ids are their rows in the file. Null if no row names such columns.
GdalDataset read_point_table(const std::filesystem::path& path);

// For coordinates without a CRS: whether they miss the grid in its own CRS, but meet it as longitude and latitude.
bool meet_only_as_degrees(const Box& extent, const Grid& grid);

}  // namespace delta::imagery
