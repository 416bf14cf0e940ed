#include "imagery/vectors/feature_writer.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <iterator>
#include <utility>

#include "base/error.h"
#include "imagery/gdal/gdal_api.h"
#include "imagery/vectors/outlines.h"

namespace delta::imagery {
namespace {

// In the order of Shape::Kind.
constexpr struct {
  OGRwkbGeometryType type;
  const char* ending;
} kTableKinds[] = {{wkbPoint, "_points"}, {wkbLineString, "_lines"}, {wkbPolygon, "_polygons"}};

// In the order of FieldType.
constexpr OGRFieldType kOgrFieldTypes[] = {OFTInteger, OFTInteger64, OFTReal, OFTString};

// In force whenever GDAL makes the file or a table, or closes them.
struct GeoPackageSettings {
  // A GeoPackage must state a time of change. With the real one, no two runs would give the same bytes.
  CPLConfigOptionSetter date{"OGR_CURRENT_DATE", "2000-01-01T00:00:00.000Z", true};
  // The file has no worth until it is whole, so it needs no journal.
  CPLConfigOptionSetter journal{"OGR_SQLITE_JOURNAL", "OFF", false};
  CPLConfigOptionSetter syncing{"OGR_SQLITE_SYNCHRONOUS", "OFF", false};
  NoSidecars no_sidecars;
};

void set_value(OGRFeatureH feature, int field, const FieldValue& value) {
  if (const auto* whole = std::get_if<int64_t>(&value)) OGR_F_SetFieldInteger64(feature, field, *whole);
  if (const auto* text = std::get_if<std::string>(&value)) OGR_F_SetFieldString(feature, field, text->c_str());
  if (const auto* real = std::get_if<double>(&value); real != nullptr && !std::isnan(*real))
    OGR_F_SetFieldDouble(feature, field, *real);
}

Geometry geometry_of_parts(const std::vector<Shape>& parts, OGRwkbGeometryType type) {
  if (OGR_GT_IsSubClassOf(type, wkbGeometryCollection) == 0) {
    DELTA_ASSERT(parts.size() == 1);
    return geometry_of(parts[0]);
  }
  Geometry all(OGR_G_CreateGeometry(type));
  for (const Shape& part : parts) OGR_G_AddGeometryDirectly(all.get(), geometry_of(part).release());
  return all;
}

// The table in which QGIS looks for a layer's style. Null on failure.
OGRLayerH create_style_table(GDALDatasetH dataset) {
  const char* const options[] = {"FID=id", nullptr};
  OGRLayerH table = GDALDatasetCreateLayer(dataset, "layer_styles", nullptr, wkbNone, const_cast<char**>(options));
  const Owned<OGR_Fld_Destroy> is_default(OGR_Fld_Create("useAsDefault", OFTInteger));
  OGR_Fld_SetSubType(is_default.get(), OFSTBoolean);
  bool is_made = table != nullptr;
  for (const char* name :
       {"f_table_catalog", "f_table_schema", "f_table_name", "f_geometry_column", "styleName", "styleQML", "styleSLD"})
    is_made = is_made && add_field(table, name, OFTString);
  is_made = is_made && OGR_L_CreateField(table, is_default.get(), 1) == OGRERR_NONE;
  for (const char* name : {"description", "owner", "ui"}) is_made = is_made && add_field(table, name, OFTString);
  return is_made && add_field(table, "update_time", OFTDateTime) ? table : nullptr;
}

bool needs_style(const FeatureLayer& layer) {
  return !layer.style.categories.empty() ||
         std::ranges::any_of(layer.fields, [](const Field& field) { return !field.choices.empty(); });
}

}  // namespace

FeatureWriter::FeatureWriter(const fs::path& path, const Metadata& metadata) : file_(path) {
  start_gdal();
  // The index is built in the file, not in memory.
  CPLSetConfigOption("OGR_GPKG_ALLOW_THREADED_RTREE", "NO");
  CPLSetConfigOption("OGR_GPKG_MAX_RAM_USAGE_RTREE", "100000000");
  fs::remove(file_.temporary_path());  // the driver refuses even an empty file
  const GeoPackageSettings settings;
  const GdalFailures failures;
  dataset_.reset(
      GDALCreate(GDALGetDriverByName("GPKG"), file_.temporary_path().c_str(), 0, 0, 0, GDT_Unknown, nullptr));
  failures.check_write(dataset_ != nullptr, path);
  for (const auto& [key, value] : metadata) GDALSetMetadataItem(dataset_.get(), key.c_str(), value.c_str(), nullptr);
  failures.check_write(GDALDatasetStartTransaction(dataset_.get(), 0) == OGRERR_NONE, path);
}

FeatureWriter::~FeatureWriter() {
  const GeoPackageSettings settings;
  const GdalFailures silenced;
  dataset_.reset();
}

size_t FeatureWriter::add_layer(FeatureLayer layer) {
  layers_.push_back({std::move(layer), {}});
  return layers_.size() - 1;
}

void* FeatureWriter::table_for(Layer& layer, Shape::Kind kind) {
  if (const auto found = layer.tables.find(kind); found != layer.tables.end()) return found->second;
  const FeatureLayer& description = layer.description;
  const auto [type, ending] = kTableKinds[static_cast<size_t>(kind)];
  const std::string name = description.name + (layer.tables.empty() ? "" : ending);
  const GeoPackageSettings settings;
  const GdalFailures failures;
  Crs crs = crs_from(description.crs);
  // Without this name, readers would take the coordinates for degrees.
  if (!crs) crs = crs_from(R"(LOCAL_CS["Undefined Cartesian SRS"])");
  OGRLayerH table = GDALDatasetCreateLayer(dataset_.get(), name.c_str(), crs.get(),
                                           description.is_multipart ? OGR_GT_GetCollection(type) : type, nullptr);
  failures.check_write(table != nullptr, file_.target());
  for (const Field& field : description.fields) {
    failures.check_write(add_field(table, field.name.c_str(), kOgrFieldTypes[static_cast<size_t>(field.type)]),
                         file_.target());
  }
  for (const auto& [key, value] : description.metadata) GDALSetMetadataItem(table, key.c_str(), value.c_str(), nullptr);
  failures.check_write(OGR_L_SyncToDisk(table) == OGRERR_NONE, file_.target());
  return layer.tables[kind] = table;
}

void FeatureWriter::add_row(void* table, const std::vector<Shape>& parts, const std::vector<FieldValue>& values) {
  const GdalFailures failures;
  const Feature feature(OGR_F_Create(OGR_L_GetLayerDefn(table)));
  for (int field = 0; field < std::ssize(values); ++field) set_value(feature.get(), field, values[field]);
  if (!parts.empty())
    OGR_F_SetGeometryDirectly(feature.get(), geometry_of_parts(parts, OGR_L_GetGeomType(table)).release());
  failures.check_write(OGR_L_CreateFeature(table, feature.get()) == OGRERR_NONE, file_.target());
}

void FeatureWriter::add(size_t layer, FeatureGeometry geometry, const std::vector<FieldValue>& values) {
  Layer& target = layers_.at(layer);
  DELTA_ASSERT(dataset_ != nullptr && values.size() == target.description.fields.size());
  const bool has_place = reproject(geometry, target.description.crs);
  std::map<Shape::Kind, std::vector<Shape>, std::greater<>> of_kind;
  for (Shape& part : geometry.parts) of_kind[part.kind].push_back(std::move(part));
  if (of_kind.empty()) of_kind[target.tables.empty() ? Shape::Kind::polygon : target.tables.rbegin()->first];
  for (auto& [kind, parts] : of_kind) {
    if (!has_place) parts.clear();
    add_row(table_for(target, kind), parts, values);
  }
}

void FeatureWriter::write_styles() {
  const GdalFailures failures;
  OGRLayerH styles = nullptr;
  for (const auto& [description, tables] : layers_) {
    if (!needs_style(description)) continue;
    if (styles == nullptr) styles = create_style_table(dataset_.get());
    failures.check_write(styles != nullptr, file_.target());
    for (const auto& [kind, table] : tables) {
      const std::string name = OGR_L_GetName(table);
      add_row(styles, {},
              {"", "", name, OGR_L_GetGeometryColumn(table), name,
               vector_qml(description.style, description.fields, kind), "", int64_t{1}});
    }
  }
}

void FeatureWriter::finish() {
  const GeoPackageSettings settings;
  for (Layer& layer : layers_) {
    if (layer.tables.empty()) table_for(layer, Shape::Kind::polygon);
  }
  write_styles();
  const GdalFailures failures;
  const bool is_committed = GDALDatasetCommitTransaction(dataset_.get()) == OGRERR_NONE;
  dataset_.reset();
  failures.check_write(is_committed, file_.target());
}

void FeatureWriter::commit() {
  if (dataset_) finish();
  // SQLite would apply the journal of an earlier file, which a GIS has open, to this one.
  file_.commit({"-wal", "-shm", "-journal"});
}

}  // namespace delta::imagery
