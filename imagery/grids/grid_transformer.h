// Takes points from one grid's pixels to the ground, into another's CRS, and onto its pixels. For GridMapping only.
#pragma once

#include <gdal_alg.h>

#include <memory>
#include <span>

#include "imagery/gdal/gdal_api.h"
#include "imagery/grids/georeference.h"

namespace delta::imagery {

// Serves one thread at a time. `to_source` chooses the direction. A point that has no place becomes NaNs.
class GridTransformer {
 public:
  // With `has_one_crs`, the grids need not name theirs. The periods are those of their x.
  GridTransformer(const Grid& source, const Grid& target, bool has_one_crs, double source_period, double target_period);

  // For outlines: the points stay together, in the turn that is nearest to the other grid.
  void move_together(bool to_source, std::span<Point> points) const;

  // For looking pixels up, as the argument of GDALApproxTransform: each point goes to the turn of longitude in which it
  // lies on the other grid.
  void* approximate() const { return approximate_.get(); }

  static constexpr double kLargestError = 0.01;  // of approximate(), in source pixels

 private:
  using Handle = Owned<GDALDestroyTransformer>;

  // Between one grid's pixels and its own CRS.
  struct Side {
    Side(const Grid& grid, double own_period);
    void move(bool to_pixels, std::span<Point> points) const;

    Transform forward{};
    Transform inverse{};
    Handle spline;  // in their place, for control points
    double period;
    Box extent;
  };

  void to_other_ground(bool to_source, std::span<Point> points) const;
  static int move_each(void* self, int to_source, int count, double* columns, double* rows, double*, int* succeeded);

  Side source_;
  Side target_;
  Handle reprojection_;
  Handle approximate_;  // points back to this object
};

}  // namespace delta::imagery
