// Reads polygons through GDAL itself, and has GEOS judge them.
#pragma once

#include <gdal.h>
#include <ogr_api.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "imagery/gdal/gdal_dataset.h"

namespace delta::testing {

using Geometry = std::shared_ptr<void>;

inline Geometry own(OGRGeometryH geometry) { return {geometry, OGR_G_DestroyGeometry}; }

struct MapPolygon {
  int value = 0;
  std::string name;
  int64_t pixels = 0;
  std::optional<double> area;
  std::optional<double> confidence;
  Geometry geometry;

  OGREnvelope bounds() const {
    OGREnvelope envelope;
    OGR_G_GetEnvelope(geometry.get(), &envelope);
    return envelope;
  }
};

inline std::vector<MapPolygon> read_polygons(const std::filesystem::path& path) {
  imagery::start_gdal();
  const imagery::GdalDataset dataset(GDALOpenEx(path.c_str(), GDAL_OF_VECTOR, nullptr, nullptr, nullptr));
  DELTA_ASSERT(dataset != nullptr);
  std::vector<MapPolygon> polygons;
  while (OGRFeatureH feature = OGR_L_GetNextFeature(GDALDatasetGetLayer(dataset.get(), 0))) {
    const auto number = [&](const char* name) {
      const int field = OGR_F_GetFieldIndex(feature, name);
      return OGR_F_IsFieldSetAndNotNull(feature, field) != 0 ? std::optional(OGR_F_GetFieldAsDouble(feature, field))
                                                             : std::nullopt;
    };
    polygons.push_back({static_cast<int>(number("value").value()),
                        OGR_F_GetFieldAsString(feature, OGR_F_GetFieldIndex(feature, "name")),
                        static_cast<int64_t>(number("pixels").value()), number("area_m2"), number("confidence"),
                        own(OGR_F_StealGeometry(feature))});
    OGR_F_Destroy(feature);
  }
  return polygons;
}

}  // namespace delta::testing
