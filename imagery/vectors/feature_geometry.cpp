#include "imagery/vectors/feature_geometry.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>
#include <utility>

#include "base/error.h"
#include "imagery/grids/longitudes.h"
#include "imagery/grids/reprojection.h"
#include "imagery/vectors/feature_set.h"

namespace delta::imagery {
namespace {

Grid as_qgis_lays(Grid grid) {
  if (!is_placed(grid.georeference)) grid.georeference.transform = Transform{0, 1, 0, 0, 0, -1};
  return grid;
}

bool is_counterclockwise(const Path& ring) {
  double area = 0;
  for (size_t at = 1; at < ring.size(); ++at)
    area += (ring[at].x + ring[at - 1].x - 2 * ring[0].x) * (ring[at].y - ring[at - 1].y);
  return area > 0;
}

// Unset if there is no way between the two, as from a local CRS. Null if there is nothing to do.
std::optional<std::shared_ptr<const Reprojection>> way_between(const std::string& from, const std::string& to) {
  try {
    return Reprojection::between(from, to);
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

ImageGeometry::ImageGeometry(const Grid& grid)
    : is_placed_(is_placed(grid.georeference)),
      crs_(is_placed_ ? grid.georeference.crs : ""),
      placement_(as_qgis_lays(grid)) {}

FeatureGeometry ImageGeometry::pixel(int64_t row, int64_t column) const {
  return shapes({{.kind = Shape::Kind::point, .paths = {{centre_of({row, column, 1, 1})}}}});
}

FeatureGeometry ImageGeometry::box(const Window& window) const {
  const std::vector<Point> corners = mesh_over(window, 1);
  return shapes({{.paths = {{corners[0], corners[1], corners[3], corners[2], corners[0]}}}});
}

FeatureGeometry ImageGeometry::shapes(std::vector<Shape> in_pixels) const {
  for (Shape& shape : in_pixels) {
    for (Path& path : shape.paths) {
      placement_.to_crs(path);
      const bool is_outline = &path == shape.paths.data();
      if (shape.kind == Shape::Kind::polygon && is_counterclockwise(path) != is_outline) std::ranges::reverse(path);
    }
  }
  return {std::move(in_pixels), crs_};
}

FeatureGeometry ImageGeometry::feature(const FeatureSet& file, std::vector<Shape> parts) const {
  if (is_placed_ && !file.in_pixels) return {std::move(parts), file.crs.empty() ? crs_ : file.crs};
  for (Shape& shape : parts) {
    for (Path& path : shape.paths) {
      for (Point& point : path) point.y *= file.y_of_next_row();
    }
  }
  return shapes(std::move(parts));
}

std::string common_crs(std::span<const std::string> crss) {
  std::string common;
  for (const std::string& crs : crss) {
    if (common.empty()) common = crs;
    if (way_between(crs, common).value_or(nullptr)) return parse_crs("EPSG:4326");
  }
  return common;
}

bool reproject(FeatureGeometry& geometry, const std::string& crs) {
  const auto way = way_between(geometry.crs, crs);
  if (!way || !*way) return way.has_value();
  const double period = period_of(crs);
  std::optional<double> first_x;
  for (Shape& shape : geometry.parts) {
    for (Path& path : shape.paths) {
      (*way)->forward(path);
      for (Point& point : path) {
        if (!std::isfinite(point.x + point.y)) return false;
        if (!first_x) first_x = point.x;
        point.x += turns_toward(point.x, *first_x, period);
      }
    }
  }
  geometry.crs = crs;
  return true;
}

}  // namespace delta::imagery
