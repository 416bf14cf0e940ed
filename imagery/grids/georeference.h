// Where a raster lies on the ground.
#pragma once

#include <array>
#include <cmath>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "imagery/grids/geometry.h"
#include "imagery/grids/shapes.h"

namespace delta::imagery {

// From column and row to the ground, in GDAL's order.
using Transform = std::array<double, 6>;
inline constexpr Transform kPixelSpace{0, 1, 0, 0, 0, 1};

inline Point transformed(Point point, const Transform& t) {
  return {t[0] + point.x * t[1] + point.y * t[2], t[3] + point.x * t[4] + point.y * t[5]};
}
inline double pixel_area(const Transform& t) { return std::abs(t[1] * t[5] - t[2] * t[4]); }
Transform inverse_of(Transform transform);
Transform transform_of_window(Transform whole, const Window& window);

// Places all over a window, row by row, with `steps` between the corners of each side. One step gives the corners.
std::vector<Point> mesh_over(const Window& window, int steps);
inline Point centre_of(const Window& window) { return mesh_over(window, 2)[4]; }

// Calls one of GDAL's transformers, which take a list for each axis. A point that it cannot move becomes NaNs.
void transform_points(std::span<Point> points,
                      const std::function<void(int count, double* xs, double* ys, int* succeeded)>& transformer);

struct ControlPoint {
  std::string id;
  double column, row;
  double x, y, z;
};

struct Georeference {
  std::optional<Transform> transform;
  std::vector<ControlPoint> control_points;  // only where there is no transform
  std::string crs;                           // WKT, of either
  std::string crs_code;                      // such as "EPSG:32633", if it has one
  std::vector<std::string> rpc;              // KEY=value
  double pixel_size = 0;                     // in metres on the ground, at its middle; 0 if unknown
};

struct Grid {
  Size size;
  Georeference georeference;
};

// `dataset` is a GDALDatasetH. What cannot be true gets a warning, and leaves the size of a pixel unknown.
Georeference read_georeference(void* dataset, const std::filesystem::path& name);

// Its transform puts it outside its CRS, for which read_georeference() leaves the size of a pixel unknown.
inline bool lies_nowhere_on_earth(const Georeference& place) {
  return place.transform && !place.crs.empty() && place.pixel_size == 0;
}

// Of an OGRSpatialReferenceH, which may be null.
std::string wkt_of(void* crs);

// A north-up grid of square pixels whose top left corner is at (x, y).
Georeference north_up_grid(int epsg_code, double x, double y, double pixel_size);

// True also if either has none.
bool have_same_crs(const Georeference& first, const Georeference& second);
// Whether two rasters with transforms have the same CRS, origin and pixels, as far as `extent` reaches.
bool on_same_grid(const Georeference& first, const Georeference& second, Size extent);

// Resampling makes a side at most this many times longer.
inline constexpr double kMostEnlarged = 100;

// Throws if it is larger than delta takes, be it a file or made of several.
void check_raster_size(const std::filesystem::path& name, Size size, int64_t bands);

}  // namespace delta::imagery
