#include "imagery/vectors/vector_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "base/files/buckets.h"
#include "base/files/missing_file.h"
#include "base/url_secrets.h"
#include "base/wording.h"
#include "imagery/gdal/gdal_api.h"
#include "imagery/vectors/point_tables.h"

namespace delta::imagery {
namespace {

bool has_vector_extension(const fs::path& path) {
  return std::ranges::count(kVectorExtensions, extension_of(path)) > 0;
}

// What GDAL is to open: the file, or the vector files in it if it is an archive.
std::vector<std::string> sources_in(const fs::path& path) {
  if (!is_archive(path)) return {gdal_name(path)};
  std::vector<std::string> sources;
  for (const fs::path& member : members_of(path)) {
    if (has_vector_extension(member)) sources.push_back(gdal_name(path / member));
    if (member.filename() == "gdb") sources.push_back(gdal_name(path / member.parent_path()));
  }
  return sources;
}

GdalDataset open_vectors(const std::string& source) {
  // GML's driver would write its schema beside the file. The @ keeps other drivers from minding the option.
  const char* const options[] = {"@WRITE_GFS=NO", "@DOWNLOAD_SCHEMA=NO", nullptr};
  return GdalDataset(
      GDALOpenEx(source.c_str(), GDAL_OF_VECTOR | GDAL_OF_READONLY | GDAL_OF_VERBOSE_ERROR, nullptr, options, nullptr));
}

// GDAL itself finds a CSV file's geometry only in a column named WKT, or through a .csvt file.
GdalDataset with_points_found(GdalDataset dataset, const fs::path& path) {
  if (!may_be_point_table(path)) return dataset;
  OGRLayerH layer = dataset ? GDALDatasetGetLayer(dataset.get(), 0) : nullptr;
  if (layer != nullptr && OGR_L_GetGeomType(layer) != wkbNone) return dataset;
  GdalDataset points = read_point_table(path);
  return points ? std::move(points) : std::move(dataset);
}

}  // namespace

bool holds_vectors(const fs::path& path) {
  const std::string extension = extension_of(path);
  if (has_raster_extension(public_name(path)) || extension == ".npy") return false;
  if ((has_vector_extension(path) && extension != ".gpkg") || extension == ".csv") return true;
  start_gdal();
  const GdalFailures silenced;
  const bool has_layers = std::ranges::any_of(sources_in(path), [&](const std::string& source) {
    const GdalDataset dataset = with_points_found(open_vectors(source), path);
    return dataset && GDALDatasetGetLayerCount(dataset.get()) > 0;
  });
  // A GeoPackage or a database that cannot be opened gets the more useful error as a vector file.
  const bool holds_either = extension == ".gpkg" || is_connection_string(path.native());
  return has_layers || (holds_either && !GdalDataset(GDALOpenEx(sources_in(path)[0].c_str(), GDAL_OF_RASTER, nullptr,
                                                                nullptr, nullptr)));
}

VectorLayer open_layer(const fs::path& path, const std::string& name, const std::string& remedy) {
  start_gdal();
  const std::string shown = public_name(path).string();
  VectorLayer chosen;
  std::vector<std::string> names;
  for (const std::string& source : sources_in(path)) {
    GdalDataset dataset;
    read_through_outages(path, [&] {
      const GdalFailures failures;
      dataset = with_points_found(open_vectors(source), path);
      if (dataset) return;
      if (is_plain_local_path(path)) check_exists(path);
      throw Error(fmt::format("cannot open '{}' as a vector file: {}", shown, failures.cause()),
                  is_url(path) ? "check the URL, and that its server answers requests for ranges of bytes"
                               : "delta reads what ogrinfo can; a Shapefile needs its .shx and .dbf beside it");
    });
    void* const handle = dataset.get();
    for (int index = 0; index < GDALDatasetGetLayerCount(handle); ++index) {
      OGRLayerH layer = GDALDatasetGetLayer(handle, index);
      // QGIS keeps its styles in a table without geometry.
      if (OGR_L_GetGeomType(layer) == wkbNone) continue;
      names.emplace_back(OGR_L_GetName(layer));
      if (chosen.layer == nullptr && (name.empty() || lower_case(name) == lower_case(names.back()))) {
        chosen.dataset.swap(dataset);
        chosen.layer = layer;
        chosen.name = names.back();
      }
    }
  }
  if (names.empty()) {
    throw Error(fmt::format("'{}' has no layer with geometry", shown),
                may_be_point_table(path)
                    ? "save it as UTF-8 text, with columns named X and Y, longitude and latitude, or WKT"
                    : "check the file with ogrinfo");
  }
  if (chosen.layer == nullptr) {
    throw Error(fmt::format("'{}' has no layer '{}'", shown, name), suggest_name(name, names));
  }
  if (name.empty() && names.size() > 1) {
    throw Error(fmt::format("'{}' has {}: {}", shown, count_of(std::ssize(names), "layer"), join(names)), remedy);
  }
  return chosen;
}

std::vector<std::string> field_names(OGRLayerH layer) {
  OGRFeatureDefnH fields = OGR_L_GetLayerDefn(layer);
  std::vector<std::string> names;
  for (int index = 0; index < OGR_FD_GetFieldCount(fields); ++index) {
    names.emplace_back(OGR_Fld_GetNameRef(OGR_FD_GetFieldDefn(fields, index)));
  }
  return names;
}

std::string text_of(OGRFeatureH feature, int field) {
  if (OGR_F_IsFieldSetAndNotNull(feature, field) == 0) return {};
  if (OGR_Fld_GetType(OGR_F_GetFieldDefnRef(feature, field)) == OFTReal) {
    const double number = OGR_F_GetFieldAsDouble(feature, field);
    return std::isnan(number) ? "" : fmt::format("{}", number + 0.0);
  }
  return trimmed(OGR_F_GetFieldAsString(feature, field));
}

bool is_blank(OGRFeatureH feature) {
  for (int field = 0; field < OGR_F_GetFieldCount(feature); ++field) {
    if (!text_of(feature, field).empty()) return false;
  }
  return OGR_F_GetFieldCount(feature) > 0;
}

bool gives_north_first(OGRSpatialReferenceH crs) {
  if (crs == nullptr) return false;
  const Crs usual(OSRClone(crs));
  OSRSetAxisMappingStrategy(usual.get(), OAMS_TRADITIONAL_GIS_ORDER);
  int count = 0;
  const int first = OSRGetDataAxisToSRSAxisMapping(crs, &count)[0];
  return first != OSRGetDataAxisToSRSAxisMapping(usual.get(), &count)[0];
}

}  // namespace delta::imagery
