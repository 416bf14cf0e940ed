#include "imagery/vectors/outlines.h"

#include <fmt/format.h>
#include <gdal_alg.h>
#include <ogr_api.h>

#include <cmath>
#include <utility>

#include "base/error.h"
#include "imagery/grids/longitudes.h"

namespace delta::imagery {
namespace {

// Long lines are cut up, so that a block finds only the pieces near it, and each piece is buffered at its own scale.
constexpr size_t kMostEdgesInLine = 64;
constexpr int kEdgesInQuarterCircle = 30;  // as OGR's own tools

Path path_of(OGRGeometryH line) {
  Path path(OGR_G_GetPointCount(line));
  if (!path.empty()) OGR_G_GetPoints(line, &path[0].x, sizeof(Point), &path[0].y, sizeof(Point), nullptr, 0);
  return path;
}

Shape polygon_of(OGRGeometryH polygon) {
  Shape shape;
  for (int ring = 0; ring < OGR_G_GetGeometryCount(polygon); ++ring) {
    shape.paths.push_back(path_of(OGR_G_GetGeometryRef(polygon, ring)));
  }
  return shape;
}

bool is_finite(const Shape& shape) {
  return std::ranges::all_of(shape.paths, [](const Path& path) {
    return std::ranges::all_of(path, [](Point point) { return std::isfinite(point.x + point.y); });
  });
}

// Most buildings and plots are such, and this is many times cheaper than asking GEOS.
bool is_convex_quadrilateral(const Shape& polygon) {
  if (polygon.paths.size() != 1 || polygon.paths[0].size() != 5) return false;
  const Path& ring = polygon.paths[0];
  int turns = 0;
  for (size_t corner = 0; corner < 4; ++corner) {
    const Point& a = ring[corner];
    const Point& b = ring[corner + 1];
    const Point& c = ring[(corner + 2) % 4];
    const double turn = (b.x - a.x) * (c.y - b.y) - (b.y - a.y) * (c.x - b.x);
    turns += turn > 0 ? 1 : turn < 0 ? -1 : 0;
  }
  return std::abs(turns) == 4;
}

void set_box(Shape& shape) {
  shape.box = {};
  for (const Path& path : shape.paths) shape.box.add(box_around(path));
}

int leave_in_place(void*, int, int count, double*, double*, double*, int* succeeded) {
  std::fill_n(succeeded, count, 1);
  return 1;
}

template <class Move>
void move_points(Shape& shape, Move move) {
  for (Path& path : shape.paths) std::ranges::transform(path, path.begin(), move);
}

}  // namespace

Geometry geometry_along(const Path& path, OGRwkbGeometryType type) {
  Geometry made(OGR_G_CreateGeometry(type));
  OGR_G_SetPoints(made.get(), static_cast<int>(path.size()), &path[0].x, sizeof(Point), &path[0].y, sizeof(Point),
                  nullptr, 0);
  return made;
}

Geometry geometry_of(const Shape& shape) {
  if (shape.kind != Shape::Kind::polygon)
    return geometry_along(shape.paths[0], shape.kind == Shape::Kind::point ? wkbPoint : wkbLineString);
  Geometry polygon(OGR_G_CreateGeometry(wkbPolygon));
  for (const Path& ring : shape.paths) {
    if (!ring.empty()) OGR_G_AddGeometryDirectly(polygon.get(), geometry_along(ring, wkbLinearRing).release());
  }
  return polygon;
}

void rasterise(std::vector<OGRGeometryH> geometries, std::vector<double> inks, std::optional<Transform> placing,
               Size size, GDALDataType type, void* canvas, const std::string& failure) {
  const GdalFailures failures;
  const GdalDataset dataset(GDALCreate(GDALGetDriverByName("MEM"), "", static_cast<int>(size.columns),
                                       static_cast<int>(size.rows), 0, type, nullptr));
  const std::string pointer = fmt::format("DATAPOINTER={}", canvas);
  const char* const options[] = {pointer.c_str(), nullptr};
  const int band = 1;
  const bool is_drawn = dataset && GDALAddBand(dataset.get(), type, options) == CE_None &&
                        (!placing || GDALSetGeoTransform(dataset.get(), placing->data()) == CE_None) &&
                        GDALRasterizeGeometries(dataset.get(), 1, &band, static_cast<int>(geometries.size()),
                                                geometries.data(), placing ? nullptr : leave_in_place, nullptr,
                                                inks.data(), nullptr, nullptr, nullptr) == CE_None;
  if (!is_drawn) throw Error(failure + ": " + failures.cause());
}

Outliner::Outliner(const std::string& crs, double buffer) : buffer_(buffer), period_(period_of(crs)) {
  if (buffer != 0) scale_.emplace(crs);
}

Outlines Outliner::outline(OGRGeometryH geometry) const {
  Outlines outlines;
  if (geometry == nullptr) return outlines;
  OGR_G_FlattenTo2D(geometry);
  const Geometry straight(OGR_G_HasCurveGeometry(geometry, 0) != 0 ? OGR_G_GetLinearGeometry(geometry, 0, nullptr)
                                                                   : nullptr);
  if (straight) geometry = straight.get();
  outlines.crosses_antimeridian = join_across_antimeridian(geometry, period_);
  add_parts(geometry, false, outlines);
  return outlines;
}

// Parts are judged one by one, so those of a multipolygon that overlap do not cancel each other.
void Outliner::add_parts(OGRGeometryH geometry, bool is_repaired, Outlines& outlines) const {
  if (geometry == nullptr || OGR_G_IsEmpty(geometry) != 0) return;
  const OGRwkbGeometryType type = wkbFlatten(OGR_G_GetGeometryType(geometry));
  if (type == wkbPoint || type == wkbLineString) {
    // What a repair leaves of a spike is no road.
    if (!is_repaired) add_line(path_of(geometry), outlines);
  } else if (type == wkbPolygon || type == wkbTriangle) {
    OGR_G_CloseRings(geometry);
    Shape polygon = polygon_of(geometry);
    if (!is_finite(polygon)) return;
    if (is_repaired || is_convex_quadrilateral(polygon) || OGR_G_IsValid(geometry) != 0) {
      return add(std::move(polygon), outlines);
    }
    // This way keeps ground that an outline winds round twice. It needs GEOS 3.10.
    const char* const options[] = {"METHOD=STRUCTURE", nullptr};
    Geometry valid(OGR_G_MakeValidEx(geometry, options));
    if (!valid) valid.reset(OGR_G_MakeValid(geometry));
    outlines.repaired = true;
    add_parts(valid.get(), true, outlines);
  } else {
    for (int part = 0; part < OGR_G_GetGeometryCount(geometry); ++part) {
      add_parts(OGR_G_GetGeometryRef(geometry, part), is_repaired, outlines);
    }
  }
}

void Outliner::add_line(const Path& line, Outlines& outlines) const {
  for (size_t first = 0; first == 0 || first + 1 < line.size(); first += kMostEdgesInLine) {
    Shape piece{.kind = line.size() == 1 ? Shape::Kind::point : Shape::Kind::line};
    piece.paths.emplace_back(&line[first], line.data() + std::min(first + kMostEdgesInLine + 1, line.size()));
    if (is_finite(piece)) add(std::move(piece), outlines);
  }
}

void Outliner::add(Shape shape, Outlines& outlines) const {
  const bool is_polygon = shape.kind == Shape::Kind::polygon;
  outlines.usable = true;
  (is_polygon ? outlines.has_polygon : outlines.has_line_or_point) = true;
  set_box(shape);
  if (is_polygon ? buffer_ >= 0 : buffer_ <= 0) return outlines.shapes.push_back(std::move(shape));
  if (is_polygon) outlines.shapes.emplace_back(shape).value = Shape::kNoValue;

  const Point centre = shape.box.centre();
  const std::array<double, 4> m = scale_->at(centre);
  const double determinant = m[0] * m[3] - m[1] * m[2];
  move_points(shape, [&](Point p) {
    return Point{m[0] * (p.x - centre.x) + m[1] * (p.y - centre.y), m[2] * (p.x - centre.x) + m[3] * (p.y - centre.y)};
  });
  const Geometry buffered(OGR_G_Buffer(geometry_of(shape).get(), buffer_, kEdgesInQuarterCircle));
  if (!buffered || OGR_G_IsEmpty(buffered.get()) != 0) return;
  const bool is_single = wkbFlatten(OGR_G_GetGeometryType(buffered.get())) == wkbPolygon;
  for (int index = 0; index < (is_single ? 1 : OGR_G_GetGeometryCount(buffered.get())); ++index) {
    Shape part = polygon_of(is_single ? buffered.get() : OGR_G_GetGeometryRef(buffered.get(), index));
    move_points(part, [&](Point p) {
      return Point{centre.x + (m[3] * p.x - m[1] * p.y) / determinant,
                   centre.y + (m[0] * p.y - m[2] * p.x) / determinant};
    });
    set_box(part);
    if (is_finite(part)) outlines.shapes.push_back(std::move(part));
  }
}

}  // namespace delta::imagery
