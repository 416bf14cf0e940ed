// The style with which QGIS opens a raster or a GeoJSON file: map.qml for map.tif. Without one, a map's legend has an
// entry for each value that its type can hold.
#pragma once

#include <filesystem>
#include <vector>

#include "imagery/rasters/classes.h"

namespace delta::imagery {

struct RampStop {
  double value = 0;
  Color color = 0;
};

// By rising value. Values beyond its ends get their colours.
using Ramp = std::vector<RampStop>;

// Both grow lighter from `low` to `high`, so they read the same to the colour-blind.
Ramp viridis_ramp(double low, double high);
Ramp magma_ramp(double low, double high);

// One file serves a raster and polygons of the same name.
struct FileStyle {
  ClassTable raster_classes;
  Ramp ramp;  // for a raster without classes
  ClassTable polygon_classes;

  bool is_empty() const { return raster_classes.empty() && ramp.empty() && polygon_classes.empty(); }
};

std::filesystem::path style_file_of(const std::filesystem::path& data);

// Writes the file, or removes it if the style is empty. A file that delta did not write, or that has been edited since,
// is left as it is, and gives false.
bool update_style_file(const std::filesystem::path& path, const FileStyle& style);

}  // namespace delta::imagery
