#include "imagery/polygons/polygon_writer.h"

#include <cpl_json.h>
#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/rounding.h"
#include "base/system/machine.h"
#include "base/wording.h"
#include "imagery/gdal/gdal_api.h"
#include "imagery/maps/seal.h"
#include "imagery/search/stamp.h"
#include "imagery/vectors/feature_writer.h"
#include "imagery/vectors/outlines.h"

namespace delta::imagery {

class PolygonFormat {
 public:
  virtual ~PolygonFormat() = default;

  virtual bool reprojects() const = 0;
  virtual void add(const Patch& patch, FeatureGeometry polygon) = 0;
  // Gives the file, which is whole.
  virtual const AtomicFile& close() = 0;
  virtual void commit() = 0;
};

namespace {

// GeoPackage keeps names that start with "gpkg" or "sqlite_" to itself, QGIS keeps one, and GDAL refuses a mark in
// front.
std::string layer_name_for(const std::filesystem::path& path) {
  const std::string stem = path.stem().string();
  const bool starts_well = std::isalnum(static_cast<unsigned char>(stem[0])) != 0 &&
                           !lower_case(stem).starts_with("gpkg") && !lower_case(stem).starts_with("sqlite_") &&
                           lower_case(stem) != "layer_styles";
  return starts_well ? stem : "map_" + stem;
}

class GeoPackage : public PolygonFormat {
 public:
  GeoPackage(const fs::path& path, const PolygonLayer& layer, const std::string& crs)
      : layer_(layer), writer_(path, layer.stamp.empty() ? Metadata() : Metadata{{kStampKey, layer.stamp}}) {
    writer_.add_layer({.name = layer_name_for(path),
                       .crs = crs,
                       .fields = {{"value", FieldType::integer},
                                  {"name", FieldType::text},
                                  {"pixels", FieldType::integer64},
                                  {"area_m2", FieldType::real},
                                  {"confidence", FieldType::real}},
                       .style = {"value", categories_by_value(layer.classes)},
                       .is_multipart = false});
  }

  bool reprojects() const override { return false; }

  void add(const Patch& patch, FeatureGeometry polygon) override {
    const auto number = [](bool is_known, double value) { return is_known ? FieldValue(value) : FieldValue(); };
    const MapClass& entry = layer_.classes[patch.class_index];
    writer_.add(0, std::move(polygon),
                {entry.value, entry.name, patch.pixels, number(layer_.has_areas, patch.square_metres),
                 number(layer_.has_confidence, patch.mean_confidence)});
  }

  const AtomicFile& close() override {
    writer_.finish();
    return writer_.file();
  }

  void commit() override { writer_.commit(); }

 private:
  const PolygonLayer& layer_;
  FeatureWriter writer_;
};

// GDAL 3.6's driver does not notice a full disk, so the text is made here.
class GeoJson : public PolygonFormat {
 public:
  GeoJson(const fs::path& path, const PolygonLayer& layer, const std::string& wkt) : file_(path), layer_(layer) {
    for (const MapClass& entry : layer.classes) {
      CPLJSONObject object;
      object.Add("value", static_cast<GInt64>(entry.value));
      object.Add("name", entry.name);
      std::string& opening = openings_.emplace_back(object.Format(CPLJSONObject::PrettyFormat::Plain));
      opening.pop_back();
    }
    text_ = fmt::format(R"({{"type":"FeatureCollection","description":"{}","features":[)", stamp_comment(layer.stamp));
    const Crs crs = crs_from(wkt);
    if (!crs || OSRIsLocal(crs.get()) != 0) return;
    if (lies_nowhere_on_earth(layer.grid.georeference)) fail_to_reproject("the image lies nowhere on Earth");
    const GdalFailures failures;
    const CrsTransformation transformation(
        OCTNewCoordinateTransformation(crs.get(), crs_from(SRS_WKT_WGS84_LAT_LONG).get()));
    if (!transformation) fail_to_reproject(failures.cause());
    const char* const options[] = {"WRAPDATELINE=YES", nullptr};
    to_degrees_.reset(OGR_GeomTransformer_Create(transformation.get(), options));
  }

  bool reprojects() const override { return to_degrees_ != nullptr; }

  void add(const Patch& patch, FeatureGeometry outline) override {
    Geometry polygon = geometry_of(outline.parts[0]);
    outline.parts.clear();
    if (to_degrees_) {
      const GdalFailures failures;
      polygon.reset(OGR_GeomTransformer_Transform(to_degrees_.get(), polygon.get()));
      if (!polygon) fail_to_reproject(failures.cause());
    }
    const auto number = [](bool is_known, double value) { return is_known ? fmt::format("{:.6f}", value) : "null"; };
    const bool is_cut = wkbFlatten(OGR_G_GetGeometryType(polygon.get())) != wkbPolygon;
    fmt::format_to(std::back_inserter(text_),
                   "{}\n"
                   R"({{"type":"Feature","properties":{},"pixels":{},"area_m2":{},"confidence":{}}},)"
                   R"("geometry":{{"type":"{}","coordinates":)",
                   features_++ > 0 ? "," : "", openings_[patch.class_index], patch.pixels,
                   number(layer_.has_areas, patch.square_metres), number(layer_.has_confidence, patch.mean_confidence),
                   is_cut ? "MultiPolygon" : "Polygon");
    add_coordinates(polygon.get());
    text_ += "}}";
  }

  const AtomicFile& close() override {
    file_.append(text_ + "\n]}\n");
    return file_;
  }

  void commit() override { file_.commit(); }

 private:
  [[noreturn]] void fail_to_reproject(const std::string& cause) const {
    throw UnwritablePolygon(
        fmt::format("cannot give the polygons of '{}' in longitude and latitude: {}", file_.target().string(), cause),
        "write a .gpkg, which keeps the image's CRS");
  }

  void add_coordinates(OGRGeometryH geometry) {
    constexpr size_t kBufferBytes = 1 << 20;
    text_ += '[';
    const int parts = OGR_G_GetGeometryCount(geometry);
    for (int part = 0; part < parts; ++part) {
      OGRGeometryH member = OGR_G_GetGeometryRef(geometry, part);
      // Cutting at the antimeridian can leave lines and points.
      if (OGR_G_GetDimension(member) < 2 && wkbFlatten(OGR_G_GetGeometryType(geometry)) != wkbPolygon) continue;
      if (text_.empty() || text_.back() != '[') text_ += ',';
      add_coordinates(member);
    }
    for (int point = 0; parts == 0 && point < OGR_G_GetPointCount(geometry); ++point) {
      // Twelve digits are a tenth of a millimetre.
      fmt::format_to(std::back_inserter(text_), "{}[{:.12g},{:.12g}]", point > 0 ? "," : "",
                     OGR_G_GetX(geometry, point), OGR_G_GetY(geometry, point));
    }
    text_ += ']';
    if (text_.size() > kBufferBytes) file_.append(std::exchange(text_, {}));
  }

  AtomicFile file_;
  const PolygonLayer& layer_;
  std::vector<std::string> openings_;  // of each class's properties
  Owned<OGR_GeomTransformer_Destroy, OGRGeomTransformer> to_degrees_;
  std::string text_;
  int64_t features_ = 0;
};

// In pixels. A straight side bends when it is reprojected, and a longer one could then cross its neighbour.
constexpr int64_t kLongestBentSide = 64;

bool names_geopackage(const std::filesystem::path& path) { return lower_case(path.extension().string()) == ".gpkg"; }

// Closes the ring. The points that are added to a side are the same in both of its directions.
Path path_of(const std::vector<GridPoint>& ring, bool sides_bend) {
  Path path;
  GridPoint from = ring.back();
  const auto add = [&](GridPoint to, int64_t part, int64_t parts) {
    const auto between = [&](int64_t start, int64_t end) {
      return static_cast<double>(start * (parts - part) + end * part) / static_cast<double>(parts);
    };
    path.push_back({between(from.column, to.column), between(from.row, to.row)});
  };
  add(from, 1, 1);
  for (const GridPoint to : ring) {
    const int64_t length = std::max(std::abs(to.row - from.row), std::abs(to.column - from.column));
    const int64_t parts = sides_bend ? ceil_div(length, kLongestBentSide) : 1;
    for (int64_t part = 1; part <= parts; ++part) add(to, part, parts);
    from = to;
  }
  return path;
}

// GeoJSON without georeferencing is mostly read by scripts, which expect y to be the row.
Grid grid_to_write_on(const fs::path& path, const Grid& grid) {
  return is_placed(grid.georeference) || names_geopackage(path) ? grid : Grid{grid.size, {.transform = kPixelSpace}};
}

}  // namespace

PolygonWriter::PolygonWriter(const std::filesystem::path& path, PolygonLayer layer)
    : layer_(std::move(layer)), on_image_(grid_to_write_on(path, layer_.grid)) {
  start_gdal();
  if (names_geopackage(path)) {
    format_ = std::make_unique<GeoPackage>(path, layer_, on_image_.crs());
  } else {
    format_ = std::make_unique<GeoJson>(path, layer_, on_image_.crs());
  }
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
  std::vector<Shape> polygon(1);
  polygon[0].paths.push_back(path_of(patch.shell, sides_bend));
  for (const std::vector<GridPoint>& hole : patch.holes) polygon[0].paths.push_back(path_of(hole, sides_bend));
  format_->add(patch, on_image_.shapes(std::move(polygon)));
}

void PolygonWriter::finish() { seal(format_->close()); }

void PolygonWriter::commit() { format_->commit(); }

}  // namespace delta::imagery
