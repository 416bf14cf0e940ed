// Points of a map at which someone notes the true class.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "imagery/grids/grid_mapping.h"
#include "imagery/vectors/layer_style.h"

namespace delta::imagery {

inline constexpr const char* kReferenceField = "reference";

struct ReferencePoint {
  int64_t row = 0;
  int64_t column = 0;
  std::string label;    // empty if it has none yet
  int64_t feature = 0;  // for messages
};

// As a GeoPackage, at the pixels' centres, with an empty text field for the labels, for which QGIS offers `classes`. It
// keeps `map_stamp`.
void write_points(const std::filesystem::path& path, const Grid& grid, const std::vector<ReferencePoint>& points,
                  const std::vector<Choice>& classes, const std::string& map_stamp);

// Empty for points that another program wrote.
std::string read_map_stamp(const std::filesystem::path& path);

// From any file of points, in any CRS. Refuses one that lies outside the grid.
std::vector<ReferencePoint> read_points(const std::filesystem::path& path, const std::string& field, const Grid& grid);

}  // namespace delta::imagery
