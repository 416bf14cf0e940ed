// OGR's handle of a CRS, and whether a raster fits its own. For this folder's sources only.
#pragma once

#include <ogr_srs_api.h>

#include <memory>
#include <string>

#include "imagery/georeference.h"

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

// Its transform puts it outside its CRS, for which read_georeference() leaves the size of a pixel unknown.
inline bool lies_nowhere_on_earth(const Georeference& place) {
  return place.transform && !place.crs.empty() && place.pixel_size == 0;
}

}  // namespace delta::imagery
