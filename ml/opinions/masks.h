// Grows and shrinks sets of pixels, to tell patches from the slivers along every border.
#pragma once

#include <cstdint>
#include <vector>

#include "imagery/grids/geometry.h"

namespace delta::ml {

// 1 or 0 for each pixel, row by row.
using PixelMask = std::vector<uint8_t>;

// With every pixel within `radius` rows and columns of one that is set.
PixelMask dilated(PixelMask mask, imagery::Size size, int64_t radius);

// Without the parts that are too thin to hold a square of 2 x radius + 1 pixels.
PixelMask opened(PixelMask mask, imagery::Size size, int64_t radius);

}  // namespace delta::ml
