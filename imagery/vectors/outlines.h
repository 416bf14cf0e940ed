// Turns any geometry that OGR reads into simple shapes: flat, straight-edged, valid, and buffered if that is asked for.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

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

  // Takes an OGRGeometryH, which may be null and which it may change.
  Outlines outline(void* geometry) const;

 private:
  void add_parts(void* geometry, bool is_repaired, Outlines& outlines) const;
  void add_line(const Path& line, Outlines& outlines) const;
  void add(Shape shape, Outlines& outlines) const;

  double buffer_;
  double period_;
  std::optional<GroundScale> scale_;
};

// As an OGRGeometryH.
struct DestroyGeometry {
  void operator()(void* geometry) const;
};
using Geometry = std::unique_ptr<void, DestroyGeometry>;
Geometry geometry_of(const Shape& shape);

}  // namespace delta::imagery
