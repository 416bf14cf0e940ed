#include "imagery/polygons/polygon_writer.h"

#include <cpl_conv.h>
#include <cpl_json.h>
#include <fmt/format.h>
#include <gdal.h>
#include <ogr_api.h>
#include <ogr_srs_api.h>

#include <algorithm>
#include <iterator>
#include <memory>
#include <utility>

#include "base/rounding.h"
#include "base/system/machine.h"
#include "base/wording.h"
#include "imagery/gdal/crs.h"
#include "imagery/gdal/gdal_dataset.h"
#include "imagery/maps/seal.h"
#include "imagery/search/stamp.h"
#include "imagery/vectors/outlines.h"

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
    start_gdal();
    // The file has no worth until it is whole, so it needs no journal. The index is built in the file, not in memory.
    const CPLConfigOptionSetter settings[] = {{"OGR_SQLITE_JOURNAL", "OFF", false},
                                              {"OGR_SQLITE_SYNCHRONOUS", "OFF", false}};
    const CPLConfigOptionSetter date = fixed_date();
    const NoSidecars no_sidecars;
    CPLSetConfigOption("OGR_GPKG_ALLOW_THREADED_RTREE", "NO");
    CPLSetConfigOption("OGR_GPKG_MAX_RAM_USAGE_RTREE", "100000000");
    std::filesystem::remove(file.temporary_path());  // the driver refuses even an empty file
    const GdalFailures failures;
    dataset_.reset(
        GDALCreate(GDALGetDriverByName("GPKG"), file.temporary_path().c_str(), 0, 0, 0, GDT_Unknown, nullptr));
    failures.check_write(dataset_ != nullptr, file.target());
    if (!layer.stamp.empty()) GDALSetMetadataItem(dataset_.get(), kStampKey, layer.stamp.c_str(), nullptr);
    Crs crs = crs_from(layer.grid.georeference.crs);
    // Without this name, readers would take the coordinates for degrees.
    if (!crs) crs = crs_from(R"(LOCAL_CS["Undefined Cartesian SRS"])");
    layer_ =
        GDALDatasetCreateLayer(dataset_.get(), layer_name_for(file.target()).c_str(), crs.get(), wkbPolygon, nullptr);
    failures.check_write(layer_ != nullptr, file.target());
    for (const auto& [name, type] : kFields) {
      const std::unique_ptr<void, decltype(&OGR_Fld_Destroy)> field(OGR_Fld_Create(name, type), OGR_Fld_Destroy);
      failures.check_write(OGR_L_CreateField(layer_, field.get(), 0) == OGRERR_NONE, file.target());
    }
    failures.check_write(GDALDatasetStartTransaction(dataset_.get(), 0) == OGRERR_NONE, file.target());
  }

  bool reprojects() const override { return false; }

  void add(const Patch& patch, Geometry polygon) override {
    const GdalFailures failures;
    const std::unique_ptr<void, decltype(&OGR_F_Destroy)> feature(OGR_F_Create(OGR_L_GetLayerDefn(layer_)),
                                                                  OGR_F_Destroy);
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
    const std::unique_ptr<void, decltype(&OCTDestroyCoordinateTransformation)> transformation(
        OCTNewCoordinateTransformation(crs.get(), crs_from(SRS_WKT_WGS84_LAT_LONG).get()),
        OCTDestroyCoordinateTransformation);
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
  std::unique_ptr<OGRGeomTransformer, decltype(&OGR_GeomTransformer_Destroy)> to_degrees_{nullptr,
                                                                                          OGR_GeomTransformer_Destroy};
  std::string text_;
  int64_t features_ = 0;
};

std::unique_ptr<PolygonFormat> start_geopackage(AtomicFile& file, const PolygonLayer& layer) {
  return std::make_unique<GeoPackage>(file, layer);
}

std::unique_ptr<PolygonFormat> start_geojson(AtomicFile& file, const PolygonLayer& layer) {
  start_gdal();
  return std::make_unique<GeoJson>(file, layer);
}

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
