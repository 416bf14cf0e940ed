// OGR's handle of a CRS. For the sources under imagery/ only.
#pragma once

#include <ogr_srs_api.h>

#include <memory>
#include <string>

namespace delta::imagery {

struct ReleaseCrs {
  void operator()(void* crs) const { OSRRelease(crs); }
};
using Crs = std::unique_ptr<void, ReleaseCrs>;

// With east before north, whatever its authority says. Null for no text, and for text that is not WKT.
inline Crs crs_from(const std::string& wkt) {
  Crs crs(wkt.empty() ? nullptr : OSRNewSpatialReference(wkt.c_str()));
  if (crs) OSRSetAxisMappingStrategy(crs.get(), OAMS_TRADITIONAL_GIS_ORDER);
  return crs;
}

}  // namespace delta::imagery
