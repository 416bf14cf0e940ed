#include "imagery/vectors/ogr_fields.h"

#include <fmt/core.h>

#include <cmath>

#include "base/wording.h"
#include "imagery/gdal/crs.h"

namespace delta::imagery {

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
