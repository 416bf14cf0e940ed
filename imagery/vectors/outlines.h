// Turns any geometry that OGR reads into simple shapes: flat, straight-edged, valid, and buffered if that is asked for.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "imagery/gdal/gdal_api.h"
#include "imagery/grids/reprojection.h"
#include "imagery/grids/shapes.h"

namespace delta::imagery {

struct Outlines {
  std::vector<Shape> shapes;
  bool usable = false;  // it has a part with coordinates
  bool repaired = false;
  bool crosses_antimeridian = false;
  bool has_polygon = false;
  bool has_line_or_point = false;
};

class Outliner {
 public:
  // A positive `buffer`, in metres, widens lines and points; a negative one shrinks polygons. Their whole outlines are
  // given too, without a value, so that their rims do not become background.
  Outliner(const std::string& crs, double buffer);

  // The geometry may be null, and may be changed.
  Outlines outline(OGRGeometryH geometry) const;

 private:
  void add_parts(OGRGeometryH geometry, bool is_repaired, Outlines& outlines) const;
  void add_line(const Path& line, Outlines& outlines) const;
  void add(Shape shape, Outlines& outlines) const;

  double buffer_;
  double period_;
  std::optional<GroundScale> scale_;
};

// A point, a line or a ring.
Geometry geometry_along(const Path& path, OGRwkbGeometryType type);
Geometry geometry_of(const Shape& shape);

// Gives the pixels of `canvas` whose centres a geometry covers its ink; later ones lie on top. `placing` leads from
// pixels to the geometries' coordinates, if those are not pixels. Throws an Error that opens with `failure`.
void rasterise(std::vector<OGRGeometryH> geometries, std::vector<double> inks, std::optional<Transform> placing,
               Size size, GDALDataType type, void* canvas, const std::string& failure);

}  // namespace delta::imagery
