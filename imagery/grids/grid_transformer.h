// Takes points from one grid's pixels to the ground, into another's CRS, and onto its pixels. For GridMapping only.
#pragma once

#include <memory>
#include <span>

#include "imagery/grids/grid_mapping.h"
#include "imagery/grids/shapes.h"

namespace delta::imagery {

// Serves one thread at a time. `to_source` chooses the direction. A point that has no place becomes NaNs.
class GridTransformer {
 public:
  // With `has_one_crs`, the grids need not name theirs. The periods are those of their x.
  GridTransformer(const Grid& source, const Grid& target, bool has_one_crs, double source_period, double target_period);

  // For looking pixels up: each point goes to the turn of longitude in which it lies on the other grid.
  void move_each(bool to_source, std::span<double> columns, std::span<double> rows) const;
  // For outlines: the points stay together, in the turn that is nearest to the other grid.
  void move_together(bool to_source, Positions& positions) const;

  // As a GDALTransformerFunc, of which this is the argument.
  static int call(void* self, int to_source, int count, double* columns, double* rows, double*, int* succeeded);

 private:
  using Handle = std::shared_ptr<void>;

  // Between one grid's pixels and its own CRS.
  struct Side {
    Side(const Grid& grid, double own_period);
    void move(bool to_pixels, std::span<double> xs, std::span<double> ys) const;

    Transform forward{};
    Transform inverse{};
    Handle spline;  // in their place, for control points
    double period;
    Box extent;
  };

  void to_other_ground(bool to_source, std::span<double> xs, std::span<double> ys) const;

  Side source_;
  Side target_;
  Handle reprojection_;
};

}  // namespace delta::imagery
