#include "imagery/grids/grid_transformer.h"

#include <fmt/core.h>
#include <gdal_alg.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>
#include <vector>

#include "base/error.h"
#include "imagery/gdal/crs.h"
#include "imagery/gdal/gdal_dataset.h"
#include "imagery/grids/longitudes.h"

namespace delta::imagery {
namespace {

std::shared_ptr<void> checked(void* transformer, const GdalFailures& failures) {
  if (transformer != nullptr) return {transformer, GDALDestroyTransformer};
  throw Error(fmt::format("cannot relate two grids to each other: {}", failures.cause()),
              "check their georeferencing with gdalinfo, or bring them onto one grid with gdalwarp");
}

void use(void* transformer, bool backward, std::span<double> xs, std::span<double> ys) {
  std::vector<double> heights(xs.size());
  std::vector<int> succeeded(xs.size());
  GDALUseTransformer(transformer, backward ? 1 : 0, static_cast<int>(xs.size()), xs.data(), ys.data(), heights.data(),
                     succeeded.data());
  for (size_t at = 0; at < xs.size(); ++at) {
    if (succeeded[at] == 0 || !std::isfinite(xs[at] + ys[at]))
      xs[at] = ys[at] = std::numeric_limits<double>::quiet_NaN();
  }
}

// A spline passes through every control point, which a polynomial does not.
std::shared_ptr<void> spline_through(const std::vector<ControlPoint>& control_points, double period) {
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
    if (GDALInvGeoTransform(forward.data(), inverse.data()) == 0) {
      throw Error("an image's pixels have no size on the ground", "check its georeferencing with gdalinfo");
    }
  } else {
    spline = spline_through(grid.georeference.control_points, period);
  }
  const auto rows = static_cast<double>(grid.size.rows);
  const auto columns = static_cast<double>(grid.size.columns);
  Positions corners{{0, columns, 0, columns}, {0, 0, rows, rows}};
  move(false, corners.columns, corners.rows);
  for (size_t at = 0; at < corners.rows.size(); ++at) extent.add(Point{corners.columns[at], corners.rows[at]});
}

void GridTransformer::Side::move(bool to_pixels, std::span<double> xs, std::span<double> ys) const {
  if (spline) return use(spline.get(), to_pixels, xs, ys);
  const Transform& t = to_pixels ? inverse : forward;
  for (size_t at = 0; at < xs.size(); ++at) {
    const Point from{xs[at], ys[at]};
    xs[at] = t[0] + from.x * t[1] + from.y * t[2];
    ys[at] = t[3] + from.x * t[4] + from.y * t[5];
  }
}

GridTransformer::GridTransformer(const Grid& source, const Grid& target, bool has_one_crs, double source_period,
                                 double target_period)
    : source_(source, source_period), target_(target, target_period) {
  if (has_one_crs) return;
  const GdalFailures failures;
  const Crs from = crs_from(source.georeference.crs);
  const Crs to = crs_from(target.georeference.crs);
  reprojection_ =
      checked(from && to ? GDALCreateReprojectionTransformerEx(from.get(), to.get(), nullptr) : nullptr, failures);
}

void GridTransformer::to_other_ground(bool to_source, std::span<double> xs, std::span<double> ys) const {
  (to_source ? target_ : source_).move(false, xs, ys);
  if (reprojection_) use(reprojection_.get(), to_source, xs, ys);
}

void GridTransformer::move_each(bool to_source, std::span<double> columns, std::span<double> rows) const {
  const Side& other = to_source ? source_ : target_;
  to_other_ground(to_source, columns, rows);
  for (double& x : columns) {
    if (x < other.extent.low.x || x > other.extent.high.x) x += turns_toward(x, other.extent.centre().x, other.period);
  }
  other.move(true, columns, rows);
}

void GridTransformer::move_together(bool to_source, Positions& positions) const {
  const Side& other = to_source ? source_ : target_;
  auto& [xs, ys] = positions;
  Box given;
  for (size_t at = 0; at < xs.size(); ++at) given.add(Point{xs[at], ys[at]});
  to_other_ground(to_source, xs, ys);
  const auto placed = std::ranges::find_if(xs, [](double x) { return !std::isnan(x); });
  if (other.period != 0 && placed != xs.end()) {
    Point middle = given.centre();
    to_other_ground(to_source, {&middle.x, 1}, {&middle.y, 1});
    if (std::isnan(middle.x)) middle.x = *placed;
    const double shift = turns_toward(middle.x, other.extent.centre().x, other.period);
    // PROJ cuts the world at the antimeridian.
    for (double& x : xs) x += shift + (reprojection_ ? turns_toward(x, middle.x, other.period) : 0);
  }
  other.move(true, xs, ys);
}

int GridTransformer::call(void* self, int to_source, int count, double* columns, double* rows, double*,
                          int* succeeded) {
  const auto size = static_cast<size_t>(count);
  static_cast<const GridTransformer*>(self)->move_each(to_source != 0, {columns, size}, {rows, size});
  for (size_t at = 0; at < size; ++at) {
    succeeded[at] = std::isnan(columns[at]) ? 0 : 1;
    if (succeeded[at] == 0) columns[at] = rows[at] = HUGE_VAL;  // as GDAL's own mark a failure
  }
  return 1;
}

}  // namespace delta::imagery
