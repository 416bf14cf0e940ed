// Reads features alike, whichever format they came in. For imagery/ only.
#pragma once

#include <ogr_api.h>

#include <string>
#include <vector>

namespace delta::imagery {

std::vector<std::string> field_names(OGRLayerH layer);

// Empty for a null, which is how a Shapefile stores an empty text anyway. A whole number has no decimals.
std::string text_of(OGRFeatureH feature, int field);

// Whether no field has a value, as in the empty rows that spreadsheets leave.
bool is_blank(OGRFeatureH feature);

// Some formats, such as GML, give latitude first.
bool gives_north_first(OGRSpatialReferenceH crs);

}  // namespace delta::imagery
