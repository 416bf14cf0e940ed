#include "imagery/polygons/polygon_writer.h"

#include <algorithm>

#include "base/rounding.h"
#include "base/system/machine.h"
#include "base/wording.h"
#include "imagery/maps/seal.h"
#include "imagery/polygons/polygon_formats.h"

namespace delta::imagery {
namespace {

// In pixels. A straight side bends when it is reprojected, and a longer one could then cross its neighbour.
constexpr int64_t kLongestBentSide = 64;

bool names_geopackage(const std::filesystem::path& path) { return lower_case(path.extension().string()) == ".gpkg"; }

// Closes the ring. The points that are added to a side are the same in both of its directions.
Positions positions_of(const std::vector<GridPoint>& ring, bool sides_bend) {
  Positions positions;
  GridPoint from = ring.back();
  const auto add = [&](GridPoint to, int64_t part, int64_t parts) {
    positions.columns.push_back(static_cast<double>(from.column * (parts - part) + to.column * part) /
                                static_cast<double>(parts));
    positions.rows.push_back(static_cast<double>(from.row * (parts - part) + to.row * part) /
                             static_cast<double>(parts));
  };
  add(from, 1, 1);
  for (const GridPoint to : ring) {
    const int64_t length = std::max(std::abs(to.row - from.row), std::abs(to.column - from.column));
    const int64_t parts = sides_bend ? ceil_div(length, kLongestBentSide) : 1;
    for (int64_t part = 1; part <= parts; ++part) add(to, part, parts);
    from = to;
  }
  return positions;
}

bool is_counterclockwise(const Positions& ring) {
  double area = 0;
  for (size_t index = 1; index < ring.rows.size(); ++index) {
    area += (ring.columns[index] + ring.columns[index - 1] - 2 * ring.columns[0]) *
            (ring.rows[index] - ring.rows[index - 1]);
  }
  return area > 0;
}

void add_ring(Positions ring, bool counterclockwise, OGRGeometryH polygon) {
  if (is_counterclockwise(ring) != counterclockwise) {
    std::ranges::reverse(ring.columns);
    std::ranges::reverse(ring.rows);
  }
  OGRGeometryH line = OGR_G_CreateGeometry(wkbLinearRing);
  OGR_G_SetPoints(line, static_cast<int>(ring.rows.size()), ring.columns.data(), sizeof(double), ring.rows.data(),
                  sizeof(double), nullptr, 0);
  OGR_G_AddGeometryDirectly(polygon, line);
}

}  // namespace

bool names_polygon_file(const std::filesystem::path& path) {
  const std::string extension = lower_case(path.extension().string());
  return extension == ".gpkg" || extension == ".geojson" || extension == ".json";
}

PolygonWriter::PolygonWriter(const std::filesystem::path& path, PolygonLayer layer)
    : file_(path), layer_(std::move(layer)), placement_(layer_.grid) {
  // Coordinates that are pixels must not be taken for those of a CRS.
  if (!is_placed(layer_.grid.georeference)) layer_.grid.georeference.crs.clear();
  format_ = names_geopackage(path) ? start_geopackage(file_, layer_) : start_geojson(file_, layer_);
}

PolygonWriter::~PolygonWriter() = default;

int64_t PolygonWriter::most_corners() {
  // GDAL and SQLite hold several copies of a geometry, and SQLite stores none above a gigabyte.
  constexpr int64_t kBytesPerCorner = 200;
  constexpr int64_t kMostInSqlite = 45'000'000;
  return std::min(available_memory() / kBytesPerCorner, kMostInSqlite);
}

void PolygonWriter::write(const Patch& patch) {
  const bool sides_bend = format_->reprojects() || !layer_.grid.georeference.control_points.empty();
  Geometry polygon(OGR_G_CreateGeometry(wkbPolygon));
  const auto add = [&](const std::vector<GridPoint>& ring, bool is_shell) {
    Positions positions = positions_of(ring, sides_bend);
    placement_.to_crs(positions);
    add_ring(std::move(positions), is_shell, polygon.get());
  };
  add(patch.shell, true);
  for (const std::vector<GridPoint>& hole : patch.holes) add(hole, false);
  format_->add(patch, std::move(polygon));
}

void PolygonWriter::finish() {
  format_->close();
  seal(file_);
}

void PolygonWriter::commit() { names_geopackage(file_.target()) ? commit_geopackage(file_) : file_.commit(); }

void commit_geopackage(AtomicFile& file) {
  // SQLite would apply the journal of an earlier file, which a GIS has open, to this one.
  file.commit({"-wal", "-shm", "-journal"});
}

}  // namespace delta::imagery
