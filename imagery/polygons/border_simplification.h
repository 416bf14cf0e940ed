// Straightens the border between two patches of a map, so that polygons stay valid and neighbours still fit.
#pragma once

#include <span>
#include <vector>

#include "imagery/polygons/class_grid.h"

namespace delta::imagery {

// `border` goes along pixels' sides, a step at a time, from one junction to the next or once around. Appends the
// corners that are kept, without the last. None that is left out lies further than `tolerance` pixels from the result,
// which is the same in both directions and touches no other border, simplified or not.
void simplify_border(ClassGrid& grid, std::span<const GridPoint> border, double tolerance,
                     std::vector<GridPoint>& kept);

}  // namespace delta::imagery
