// Signed distances to the outline of the labelled objects, which the surface loss multiplies the output by.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ml/losses/loss.h"

namespace delta::ml {

// `labels` are tiles of `size`, and objects are the classes whose target is above a half. Outside an object, the result
// is the distance to it in pixels; inside, one minus the distance to the background. Pixels that do not count are
// neither, and they get 0, as does a tile that lacks either side.
std::vector<float> boundary_distances(std::span<const int32_t> labels, Extent size, const TargetRows& rows);

}  // namespace delta::ml
