// The geometry of a feature that is to be written: a point, a box or an outline on an image, or a user's own feature.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "imagery/grids/grid_mapping.h"
#include "imagery/grids/shapes.h"

namespace delta::imagery {

struct FeatureSet;

struct FeatureGeometry {
  std::vector<Shape> parts;  // only their kinds and paths count
  std::string crs;           // WKT; if it is empty, the coordinates are written as they are
};

// Gives places on one image their coordinates. Without georeferencing, x is the column and y is minus the row, which is
// where QGIS lays such an image.
class ImageGeometry {
 public:
  explicit ImageGeometry(const Grid& grid);

  // Empty without georeferencing.
  const std::string& crs() const { return crs_; }

  FeatureGeometry pixel(int64_t row, int64_t column) const;  // its centre
  FeatureGeometry box(const Window& window) const;
  // From columns and rows. Outlines come out counterclockwise, and holes clockwise.
  FeatureGeometry shapes(std::vector<Shape> in_pixels) const;
  // From the shapes of one feature of `file`, as its index gives them.
  FeatureGeometry feature(const FeatureSet& file, std::vector<Shape> parts) const;

 private:
  bool is_placed_;
  std::string crs_;
  Placement placement_;
};

// For a layer that holds features of images in these CRSs: the one that they share, or else longitude and latitude.
// Empty ones have no say.
std::string common_crs(std::span<const std::string> crss);

// False if a point has no place in the other CRS. A feature stays in one piece at the antimeridian.
bool reproject(FeatureGeometry& geometry, const std::string& crs);

}  // namespace delta::imagery
