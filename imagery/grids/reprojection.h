// Moves points between CRSs and onto an image's pixels, and finds the files that lie on the same ground.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "imagery/grids/grid_mapping.h"
#include "imagery/grids/shapes.h"

namespace delta::imagery {

// Safe to use from several threads. A point that has no place in the other CRS becomes NaNs.
class Reprojection {
 public:
  // Both are WKT. PROJ takes milliseconds to relate two, so all who name the same pair share one. Null if there is
  // nothing to do, as when either is empty.
  static std::shared_ptr<const Reprojection> between(const std::string& from, const std::string& to);

  Reprojection(void* from, void* to);

  void forward(std::span<Point> points) const { transform(forward_.get(), points); }
  void backward(std::span<Point> points) const { transform(backward_.get(), points); }
  bool starts_in_degrees() const { return starts_in_degrees_; }

 private:
  void transform(void* transformation, std::span<Point> points) const;

  std::shared_ptr<void> forward_;
  std::shared_ptr<void> backward_;
  bool starts_in_degrees_;
  mutable std::mutex mutex_;
};

// Where the coordinates of a CRS lie on a placed grid. Without a CRS, they are taken to be in the grid's.
class CrsOnGrid {
 public:
  CrsOnGrid(const std::string& crs, const Grid& grid);

  // Each point goes to the turn of longitude that is nearest to the grid.
  void to_pixels(std::span<Point> points) const { place(points, whole(size_), true); }
  // For points in the first of the boxes under this window, which stay together.
  void to_pixels(std::span<Point> points, const Window& window) const {
    place(points, window, reprojection_ != nullptr);
  }
  // Points all over the window, its corners among them.
  std::vector<Point> mesh_under(const Window& window, int steps) const;
  // A box that holds the window's ground with a little to spare, if it has any. Where longitude is periodic, the same
  // box a turn to the west and to the east follow.
  std::vector<Box> boxes_under(const Window& window) const;
  // Whether straight lines stay straight.
  bool is_affine() const { return !reprojection_ && placement_.is_affine(); }
  // Of the CRS's x, or 0.
  double period() const { return period_; }

 private:
  void place(std::span<Point> points, const Window& window, bool wraps) const;

  std::shared_ptr<const Reprojection> reprojection_;
  Size size_;
  double grid_period_;
  double period_;
  Placement placement_;
};

// The extents of many files, each in its own CRS, among which to find those that may reach a grid.
class Extents {
 public:
  void add(size_t number, const Box& box, const std::string& crs) { of_crs_[crs].emplace_back(number, box); }
  // Their numbers, in order.
  std::vector<size_t> near(const Grid& grid) const;

 private:
  std::map<std::string, std::vector<std::pair<size_t, Box>>> of_crs_;
};

// The WKT of anything that GDAL takes for a CRS, such as "EPSG:32633". Empty for other text.
std::string parse_crs(const std::string& text);

// Of a placed grid, in its own CRS.
Box extent_of(const Grid& grid);
// "x 500000 to 500080, y 3999920 to 4000000 in WGS 84 / UTM zone 33N"
std::string describe_extent(const Box& box, const std::string& crs);
std::string describe_extent(const Grid& grid);

// The matrix, row by row, that turns small steps in a CRS into metres east and north.
class GroundScale {
 public:
  // Without a CRS, units are taken to be metres.
  explicit GroundScale(const std::string& crs);

  std::array<double, 4> at(Point place) const;

 private:
  std::shared_ptr<const Reprojection> to_degrees_;
  double unit_ = 1;  // in metres, or in degrees
  bool in_degrees_ = false;
};

// Finds the same ground in other images: of another date, say, or overlapping tiles.
class CommonGround {
 public:
  // Grids that are not placed share no ground.
  explicit CommonGround(std::vector<Grid> grids);

  // The other grids that reach a window of this one, each with the rectangle of its own that holds that ground.
  std::vector<std::pair<size_t, Window>> elsewhere(size_t grid, const Window& window) const;

 private:
  std::vector<Grid> grids_;
  std::vector<std::optional<CrsOnGrid>> placements_;  // each in its own CRS
  std::vector<std::vector<size_t>> neighbours_;
};

}  // namespace delta::imagery
