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
#include "imagery/vectors/outlines.h"
#include "imagery/vectors/vector_file.h"

namespace delta::imagery {

class PolygonFormat {
 public:
  virtual ~PolygonFormat() = default;

  virtual bool reprojects() const = 0;
  // `polygon` is in the grid's CRS.
  virtual void add(const Patch& patch, Geometry polygon) = 0;
  virtual void close() = 0;
};

namespace {

// GeoPackage keeps names that start with "gpkg" or "sqlite_" to itself, and GDAL refuses a mark in front.
std::string layer_name_for(const std::filesystem::path& path) {
  const std::string stem = path.stem().string();
  const bool starts_well = std::isalnum(static_cast<unsigned char>(stem[0])) != 0 &&
                           !lower_case(stem).starts_with("gpkg") && !lower_case(stem).starts_with("sqlite_");
  return starts_well ? stem : "map_" + stem;
}

// A GeoPackage must state a time of change. With the real one, no two runs would give the same bytes.
CPLConfigOptionSetter fixed_date() { return {"OGR_CURRENT_DATE", "2000-01-01T00:00:00.000Z", true}; }

class GeoPackage : public PolygonFormat {
 public:
  GeoPackage(AtomicFile& file, const PolygonLayer& layer) : file_(file), description_(layer) {
    // The file has no worth until it is whole, so it needs no journal. The index is built in the file, not in memory.
    const CPLConfigOptionSetter settings[] = {{"OGR_SQLITE_JOURNAL", "OFF", false},
                                              {"OGR_SQLITE_SYNCHRONOUS", "OFF", false}};
    const CPLConfigOptionSetter date = fixed_date();
    const NoSidecars no_sidecars;
    CPLSetConfigOption("OGR_GPKG_ALLOW_THREADED_RTREE", "NO");
    CPLSetConfigOption("OGR_GPKG_MAX_RAM_USAGE_RTREE", "100000000");
    dataset_ = create_geopackage(file);
    const GdalFailures failures;
    if (!layer.stamp.empty()) GDALSetMetadataItem(dataset_.get(), kStampKey, layer.stamp.c_str(), nullptr);
    Crs crs = crs_from(layer.grid.georeference.crs);
    // Without this name, readers would take the coordinates for degrees.
    if (!crs) crs = crs_from(R"(LOCAL_CS["Undefined Cartesian SRS"])");
    layer_ =
        GDALDatasetCreateLayer(dataset_.get(), layer_name_for(file.target()).c_str(), crs.get(), wkbPolygon, nullptr);
    failures.check_write(layer_ != nullptr, file.target());
    for (const auto& [name, type] : kFields) failures.check_write(add_field(layer_, name, type), file.target());
    failures.check_write(GDALDatasetStartTransaction(dataset_.get(), 0) == OGRERR_NONE, file.target());
  }

  bool reprojects() const override { return false; }

  void add(const Patch& patch, Geometry polygon) override {
    const GdalFailures failures;
    const Feature feature(OGR_F_Create(OGR_L_GetLayerDefn(layer_)));
    const MapClass& entry = description_.classes[patch.class_index];
    OGR_F_SetFieldInteger64(feature.get(), kValue, entry.value);
    OGR_F_SetFieldString(feature.get(), kName, entry.name.c_str());
    OGR_F_SetFieldInteger64(feature.get(), kPixels, patch.pixels);
    if (description_.has_areas) OGR_F_SetFieldDouble(feature.get(), kArea, patch.square_metres);
    if (description_.has_confidence) OGR_F_SetFieldDouble(feature.get(), kConfidence, patch.mean_confidence);
    OGR_F_SetGeometryDirectly(feature.get(), polygon.release());
    failures.check_write(OGR_L_CreateFeature(layer_, feature.get()) == OGRERR_NONE, file_.target());
  }

  void close() override {
    const CPLConfigOptionSetter date = fixed_date();
    const NoSidecars no_sidecars;
    const GdalFailures failures;
    const bool committed = GDALDatasetCommitTransaction(dataset_.get()) == OGRERR_NONE;
    dataset_.reset();
    failures.check_write(committed, file_.target());
  }

 private:
  enum Field { kValue, kName, kPixels, kArea, kConfidence };
  static constexpr std::pair<const char*, OGRFieldType> kFields[] = {{"value", OFTInteger},
                                                                     {"name", OFTString},
                                                                     {"pixels", OFTInteger64},
                                                                     {"area_m2", OFTReal},
                                                                     {"confidence", OFTReal}};

  AtomicFile& file_;
  const PolygonLayer& description_;
  GdalDataset dataset_;
  OGRLayerH layer_ = nullptr;
};

// GDAL 3.6's driver does not notice a full disk, so the text is made here.
class GeoJson : public PolygonFormat {
 public:
  GeoJson(AtomicFile& file, const PolygonLayer& layer) : file_(file), layer_(layer) {
    for (const MapClass& entry : layer.classes) {
      CPLJSONObject object;
      object.Add("value", static_cast<GInt64>(entry.value));
      object.Add("name", entry.name);
      std::string& opening = openings_.emplace_back(object.Format(CPLJSONObject::PrettyFormat::Plain));
      opening.pop_back();
    }
    text_ = fmt::format(R"({{"type":"FeatureCollection","description":"{}","features":[)", stamp_comment(layer.stamp));
    const Crs crs = crs_from(layer.grid.georeference.crs);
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

  void add(const Patch& patch, Geometry polygon) override {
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

  void close() override { file_.append(text_ + "\n]}\n"); }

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

  AtomicFile& file_;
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

bool is_counterclockwise(const Path& ring) {
  double area = 0;
  for (size_t at = 1; at < ring.size(); ++at)
    area += (ring[at].x + ring[at - 1].x - 2 * ring[0].x) * (ring[at].y - ring[at - 1].y);
  return area > 0;
}

}  // namespace

PolygonWriter::PolygonWriter(const std::filesystem::path& path, PolygonLayer layer)
    : file_(path), layer_(std::move(layer)), placement_(layer_.grid) {
  // Coordinates that are pixels must not be taken for those of a CRS.
  if (!is_placed(layer_.grid.georeference)) layer_.grid.georeference.crs.clear();
  start_gdal();
  if (names_geopackage(path)) {
    format_ = std::make_unique<GeoPackage>(file_, layer_);
  } else {
    format_ = std::make_unique<GeoJson>(file_, layer_);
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
  Geometry polygon(OGR_G_CreateGeometry(wkbPolygon));
  const auto add = [&](const std::vector<GridPoint>& corners, bool is_shell) {
    Path ring = path_of(corners, sides_bend);
    placement_.to_crs(ring);
    if (is_counterclockwise(ring) != is_shell) std::ranges::reverse(ring);
    OGR_G_AddGeometryDirectly(polygon.get(), geometry_along(ring, wkbLinearRing).release());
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

}  // namespace delta::imagery
