// The XML of a map's sidecar, from which GIS programs make their legends. For imagery/ only.
#pragma once

#include <string>

#include "imagery/maps/map_writer.h"

namespace delta::imagery {

inline short channel(Color color, int shift) { return static_cast<short>(color >> shift & 0xff); }

std::string escape_xml(const std::string& text);

// Category names and an attribute table.
std::string legend_xml(const ClassTable& classes, const ClassAreas& areas);

}  // namespace delta::imagery
