#include "imagery/grids/grid_transformer.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "base/error.h"
#include "imagery/grids/longitudes.h"

namespace delta::imagery {
namespace {

void* checked(void* transformer, const GdalFailures& failures) {
  if (transformer != nullptr) return transformer;
  throw Error(fmt::format("cannot relate two grids to each other: {}", failures.cause()),
              "check their georeferencing with gdalinfo, or bring them onto one grid with gdalwarp");
}

void use(void* transformer, bool backward, std::span<Point> points) {
  std::vector<double> heights(points.size());
  transform_points(points, [&](int count, double* xs, double* ys, int* succeeded) {
    GDALUseTransformer(transformer, backward ? 1 : 0, count, xs, ys, heights.data(), succeeded);
  });
}

// A spline passes through every control point, which a polynomial does not.
void* spline_through(const std::vector<ControlPoint>& control_points, double period) {
  // Its time grows with the cube of their number.
  constexpr size_t kMostPoints = 2000;
  if (control_points.size() > kMostPoints) {
    throw Error(fmt::format("a raster is placed by {} control points, which is over the limit of {}",
                            control_points.size(), kMostPoints),
                "bring it onto a grid with gdalwarp");
  }
  std::string no_text;
  std::vector<GDAL_GCP> points;
  Box joined;
  for (const ControlPoint& point : control_points) {
    points.push_back({no_text.data(), no_text.data(), point.column, point.row, point.x, point.y, point.z});
    joined.add(Point{point.x + turns_toward(point.x, control_points[0].x, period), 0});
  }
  // Those of a scene across the antimeridian jump from 179 to -179.
  if (joined.width() > 0 && joined.width() < period / 4) {
    for (GDAL_GCP& point : points) point.dfGCPX += turns_toward(point.dfGCPX, control_points[0].x, period);
  }
  const GdalFailures failures;
  return checked(GDALCreateTPSTransformer(static_cast<int>(points.size()), points.data(), 0), failures);
}

}  // namespace

GridTransformer::Side::Side(const Grid& grid, double own_period) : period(own_period) {
  if (grid.georeference.transform) {
    forward = *grid.georeference.transform;
    inverse = inverse_of(forward);
  } else {
    spline.reset(spline_through(grid.georeference.control_points, period));
  }
  std::vector<Point> corners = mesh_over(whole(grid.size), 1);
  move(false, corners);
  extent = box_around(corners);
}

void GridTransformer::Side::move(bool to_pixels, std::span<Point> points) const {
  if (spline) return use(spline.get(), to_pixels, points);
  for (Point& point : points) point = transformed(point, to_pixels ? inverse : forward);
}

GridTransformer::GridTransformer(const Grid& source, const Grid& target, bool has_one_crs, double source_period,
                                 double target_period)
    : source_(source, source_period),
      target_(target, target_period),
      approximate_(GDALCreateApproxTransformer(move_each, this, kLargestError)) {
  if (has_one_crs) return;
  const GdalFailures failures;
  const Crs from = crs_from(source.georeference.crs);
  const Crs to = crs_from(target.georeference.crs);
  reprojection_.reset(
      checked(from && to ? GDALCreateReprojectionTransformerEx(from.get(), to.get(), nullptr) : nullptr, failures));
}

void GridTransformer::to_other_ground(bool to_source, std::span<Point> points) const {
  (to_source ? target_ : source_).move(false, points);
  if (reprojection_) use(reprojection_.get(), to_source, points);
}

void GridTransformer::move_together(bool to_source, std::span<Point> points) const {
  const Side& other = to_source ? source_ : target_;
  Point middle = box_around(points).centre();
  to_other_ground(to_source, points);
  const auto placed = std::ranges::find_if(points, [](Point point) { return !std::isnan(point.x); });
  if (other.period != 0 && placed != points.end()) {
    to_other_ground(to_source, {&middle, 1});
    if (std::isnan(middle.x)) middle = *placed;
    const double shift = turns_toward(middle.x, other.extent.centre().x, other.period);
    // PROJ cuts the world at the antimeridian.
    for (auto& [x, y] : points) x += shift + (reprojection_ ? turns_toward(x, middle.x, other.period) : 0);
  }
  other.move(true, points);
}

int GridTransformer::move_each(void* self, int to_source, int count, double* columns, double* rows, double*,
                               int* succeeded) {
  const auto& transformer = *static_cast<const GridTransformer*>(self);
  const Side& other = to_source != 0 ? transformer.source_ : transformer.target_;
  std::vector<Point> points(count);
  for (int at = 0; at < count; ++at) points[at] = {columns[at], rows[at]};
  transformer.to_other_ground(to_source != 0, points);
  for (auto& [x, y] : points) {
    if (x < other.extent.low.x || x > other.extent.high.x) x += turns_toward(x, other.extent.centre().x, other.period);
  }
  other.move(true, points);
  for (int at = 0; at < count; ++at) {
    succeeded[at] = std::isnan(points[at].x) ? 0 : 1;
    // GDAL's own transformers mark a failure with HUGE_VAL.
    columns[at] = succeeded[at] != 0 ? points[at].x : HUGE_VAL;
    rows[at] = succeeded[at] != 0 ? points[at].y : HUGE_VAL;
  }
  return 1;
}

}  // namespace delta::imagery
