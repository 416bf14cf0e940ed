#include "imagery/maps/reference_points.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/log.h"
#include "base/wording.h"
#include "imagery/gdal/gdal_api.h"
#include "imagery/grids/reprojection.h"
#include "imagery/vectors/feature_writer.h"
#include "imagery/vectors/point_tables.h"
#include "imagery/vectors/vector_file.h"

namespace delta::imagery {
namespace {

constexpr const char* kMapStampKey = "DELTA_SAMPLED_MAP";
constexpr const char* kOneLayer = "save the points in a file of their own";

int index_of_field(const VectorLayer& file, const std::filesystem::path& path, const std::string& name) {
  OGRFeatureDefnH fields = OGR_L_GetLayerDefn(file.layer);
  if (const int index = OGR_FD_GetFieldIndex(fields, name.c_str()); index >= 0) return index;
  const std::vector<std::string> names = field_names(file.layer);
  throw Error(
      fmt::format("'{}' has no field '{}'", path.string(), name),
      names.empty() ? "add a field for the true classes" : "--field names another; " + suggest_name(name, names));
}

std::string crs_of(const VectorLayer& file, const Grid& grid) {
  if (void* crs = OGR_L_GetSpatialRef(file.layer)) return wkt_of(crs);
  OGREnvelope extent;
  const bool are_degrees = OGR_L_GetExtent(file.layer, &extent, 1) == OGRERR_NONE &&
                           meet_only_as_degrees({{extent.MinX, extent.MinY}, {extent.MaxX, extent.MaxY}}, grid);
  OGR_L_ResetReading(file.layer);
  log::note(fmt::format("The points have no CRS, so they are taken to be in {}",
                        are_degrees ? "longitude and latitude" : "the map's"));
  return are_degrees ? parse_crs("EPSG:4326") : "";
}

}  // namespace

void write_points(const std::filesystem::path& path, const Grid& grid, const std::vector<ReferencePoint>& points,
                  const std::vector<Choice>& classes, const std::string& map_stamp) {
  constexpr Color kYellow = 0xffe100;
  const ImageGeometry on_map(grid);
  FeatureWriter writer(path);
  // All look alike, so as not to tell what the map has, and are rings, so as not to hide their pixels.
  const size_t layer = writer.add_layer({.name = "sample",
                                         .crs = on_map.crs(),
                                         .fields = {{kReferenceField, FieldType::text, classes}},
                                         .style = {.categories = {{.color = kYellow}}, .is_filled = false},
                                         .is_multipart = false,
                                         .metadata = {{kMapStampKey, map_stamp}}});
  for (const ReferencePoint& point : points) writer.add(layer, on_map.pixel(point.row, point.column), {FieldValue()});
  writer.commit();
}

std::string read_map_stamp(const std::filesystem::path& path) {
  return metadata_of(open_layer(path, "", kOneLayer).layer, kMapStampKey);
}

std::vector<ReferencePoint> read_points(const std::filesystem::path& path, const std::string& field, const Grid& grid) {
  const VectorLayer file = open_layer(path, "", kOneLayer);
  const int label = index_of_field(file, path, field);
  const CrsOnGrid placing(crs_of(file, grid), grid);
  const bool swaps_axes = gives_north_first(OGR_L_GetSpatialRef(file.layer));
  const GdalFailures failures;
  std::vector<ReferencePoint> points;
  while (const Feature feature{OGR_L_GetNextFeature(file.layer)}) {
    const int64_t number = OGR_F_GetFID(feature.get());
    OGRGeometryH geometry = OGR_F_GetGeometryRef(feature.get());
    if (geometry == nullptr && is_blank(feature.get())) continue;
    // A GIS may save each point as a set of one.
    if (geometry != nullptr && OGR_G_GetGeometryCount(geometry) == 1) geometry = OGR_G_GetGeometryRef(geometry, 0);
    if (geometry == nullptr || wkbFlatten(OGR_G_GetGeometryType(geometry)) != wkbPoint ||
        OGR_G_IsEmpty(geometry) != 0) {
      throw Error(fmt::format("feature {} of '{}' is not a point", number, path.string()),
                  "label the points that --sample wrote");
    }
    Point place{OGR_G_GetX(geometry, 0), OGR_G_GetY(geometry, 0)};
    if (swaps_axes) std::swap(place.x, place.y);
    placing.to_pixels({&place, 1});
    const bool is_inside = place.x >= 0 && place.y >= 0 && place.x < static_cast<double>(grid.size.columns) &&
                           place.y < static_cast<double>(grid.size.rows);
    if (!is_inside) {
      throw Error(fmt::format("point {} of '{}' lies outside the map", number, path.string()),
                  "check the file's CRS, and that it was drawn from this map");
    }
    points.push_back(
        {static_cast<int64_t>(place.y), static_cast<int64_t>(place.x), text_of(feature.get(), label), number});
  }
  failures.check_read(true, path);
  return points;
}

}  // namespace delta::imagery
