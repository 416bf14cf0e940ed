// Where the pixels of one grid lie on another: in another CRS, at another size, or by control points.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "imagery/grids/georeference.h"
#include "imagery/grids/resampling.h"

namespace delta::imagery {

class GridTransformer;

// Whether it has a transform or control points. RPCs do not place a pixel without its height.
bool is_placed(const Georeference& georeference);

// Places in a grid's pixels, whose centres are at halves. NaN for one that has no place there.
struct Positions {
  std::vector<double> columns;
  std::vector<double> rows;
};

// Both grids must be placed. One without a CRS is taken to be in the other's. Safe to use from several threads.
//
// Longitude is periodic. Ground at 181 is found on a grid that calls it -179, and a window across the antimeridian
// stays in one piece. If it lies on both ends of a world map, it takes that map's whole width.
class GridMapping {
 public:
  GridMapping(const Grid& source, const Grid& target);

  // If the two differ only by whole pixels: what to add to a target's row and column to get the source's.
  std::optional<Size> shift() const { return shift_; }

  // The source's pixels under a window of the target, with `margin` more on each side, as far as the source goes.
  Window source_window(const Window& target, Size margin = {}) const;
  // The target's pixels under a window of the source. It may reach outside the target.
  Window target_window(const Window& source) const;

  // Of the centres of the window's pixels, row by row, to a hundredth of a source pixel.
  void source_positions(const Window& target, Positions& positions) const;
  // Exactly, in place. The points stay together, in the turn of longitude that is nearest to the target.
  void to_target(std::span<Point> points) const { move(false, points); }
  // Across and down, in the middle of the part in use.
  std::array<double, 2> target_pixels_per_source_pixel() const;

  // How far beyond source_window() resampling reads.
  Size margin_for(Resampling resampling) const;
  // Values are pixel-interleaved. A target pixel is NaN unless the source's under its centre is valid.
  void resample(Resampling resampling, const Window& source, std::span<const float> values,
                std::span<const uint8_t> valid, const Window& target, std::span<float> result) const;

 private:
  void with_transformer(const std::function<void(const GridTransformer&)>& use) const;
  void move(bool to_source, std::span<Point> points) const;
  Window outline_of(bool to_source, const Window& window) const;
  Window window_of(bool to_source, const Window& window) const;
  Window unrolled(const Window& source) const;

  std::shared_ptr<const Grid> source_;
  std::shared_ptr<const Grid> target_;
  double source_period_;
  double target_period_;
  bool has_one_crs_;
  uint64_t id_;
  std::optional<Size> shift_;
};

// Turns places in a grid's pixels into the coordinates of its CRS, and back. Without georeferencing they stay as they
// are.
class Placement {
 public:
  explicit Placement(const Grid& grid);

  void to_crs(std::span<Point> points) const;
  void to_pixels(std::span<Point> points) const;
  bool is_affine() const { return !onto_crs_; }

 private:
  Transform transform_;
  std::optional<GridMapping> onto_crs_;  // these two for control points
  std::optional<GridMapping> onto_pixels_;
};

// The part of a grid that a window covers, which may reach outside it.
Grid sub_grid(const Grid& grid, const Window& window);
// The same ground from the same corner, with pixels `factor` times as wide and as high.
Grid coarsened(const Grid& grid, double factor);

}  // namespace delta::imagery
