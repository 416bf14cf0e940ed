// The XML of a map's sidecar, from which GIS programs make their legends. For this folder's sources only.
#pragma once

#include <string>

#include "imagery/grids/ground_areas.h"
#include "imagery/rasters/classes.h"

namespace delta::imagery {

// Red, green or blue, for a `shift` of 16, 8 or 0.
inline short channel(Color color, int shift) { return static_cast<short>(color >> shift & 0xff); }

// Category names and an attribute table.
std::string legend_xml(const ClassTable& classes, const ClassAreas& areas);

}  // namespace delta::imagery
