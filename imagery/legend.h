// The XML of a map's sidecar, from which GIS programs make their legends. For this folder's sources only.
#pragma once

#include <string>

#include "imagery/map_writer.h"

namespace delta::imagery {

inline short channel(Color color, int shift) { return static_cast<short>(color >> shift & 0xff); }

std::string escape_xml(const std::string& text);

// Category names and an attribute table.
std::string legend_xml(const ClassTable& classes, const ClassAreas& areas);

}  // namespace delta::imagery
