// Writes a map's patches as polygons, to a GeoPackage or to GeoJSON. A file is whole or absent.
#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "imagery/gdal/locations.h"
#include "imagery/polygons/patch_outlines.h"
#include "imagery/rasters/classes.h"
#include "imagery/vectors/feature_geometry.h"

namespace delta::imagery {

struct PolygonLayer {
  Grid grid;
  ClassTable classes;
  bool has_areas = false;
  bool has_confidence = false;
  std::string stamp;
};

class PolygonFormat;

// A GeoPackage is in the grid's CRS, and has a style. GeoJSON is in longitude and latitude, as RFC 7946 demands, if the
// grid has them.
class PolygonWriter {
 public:
  PolygonWriter(const std::filesystem::path& path, PolygonLayer layer);
  ~PolygonWriter();

  // Of one polygon, as far as memory and the format go.
  static int64_t most_corners();

  void write(const Patch& patch);
  // Does all that can fail for lack of space, without making the file appear.
  void finish();
  void commit();

 private:
  PolygonLayer layer_;
  ImageGeometry on_image_;
  std::unique_ptr<PolygonFormat> format_;
};

}  // namespace delta::imagery
