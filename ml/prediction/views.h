// The flips and quarter turns over which --tta averages a network's outputs.
#pragma once

#include <vector>

#include "delta/graph/footprint.h"
#include "imagery/grids/geometry.h"
#include "ml/data/augmentation.h"

namespace delta::ml {

// All eight, or the four flips if the network or its patches are not alike in rows and columns. Refuses a network whose
// output cannot be centred on its input, since a flip would move it by a pixel.
std::vector<Orientation> views_for(const Footprint& footprint, bool may_transpose);

// With a halo that serves every view.
Footprint for_all_views(Footprint footprint);

imagery::Size size_in_view(imagery::Size size, Orientation view);

// Both take images of (row, column, channel) that are of `size` when upright.
void turn_into_view(const float* upright, imagery::Size size, int64_t channels, Orientation view, float* turned);
// Adds `share` of the values of `part`, a window of the upright image, to `sums`, which holds just that window.
void add_from_view(const float* turned, imagery::Size size, int64_t channels, Orientation view,
                   const imagery::Window& part, float share, float* sums);

}  // namespace delta::ml
